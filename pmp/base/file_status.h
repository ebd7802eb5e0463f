/* statx, which musl has only from 1.2.5. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned type;                 /* the S_IFMT bits */
    unsigned major, minor;         /* of the device that the file is */
    uint64_t device, inode, mount; /* the last is 0 before Linux 5.8 */
    uint64_t size;
} FileStatus;

/* From what the kernel has cached, as a file server may never answer. With "", of `directory` itself. */
bool file_status(int directory, const char *path, FileStatus *status);
