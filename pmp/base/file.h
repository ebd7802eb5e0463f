/* Opening and reading files whose paths come from the target or from a saved profile. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Opens `path` for reading only if it is a regular file: a FIFO or a device is never opened, and neither is a
 * file of /proc or /sys. With a `root` directory descriptor, the path and its symlinks stay inside that
 * directory; with -1, it is pmp's own path. Returns -1 and sets errno on failure. */
int file_open_regular(int root, const char *path);

/* The path by which /proc knows one of pmp's own descriptors. */
typedef struct {
    char path[32];
} DescriptorLink;

DescriptorLink file_link_of(int fd);

/* False before Linux 5.6, or under a seccomp filter as old: a path in a `root` must then have no symlink. */
bool file_follows_links_in_roots(void);

/* The rest of `fd`, with a NUL after it, for the caller to free. NULL and errno on failure; EFBIG past
 * `limit` bytes. `size` may be NULL. */
char *file_read_all(int fd, size_t limit, size_t *size);

/* For a fork that lives on, which must not keep pmp's pipes and terminal open. */
void file_close_all_but(const int *kept, size_t count);
