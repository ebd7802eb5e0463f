#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/vector.h"

/* For kernels before 5.6, which cannot confine a lookup: follow no symlink and no "..". */
static int locate_without_links(int root, const char *path)
{
    int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (path += strspn(path, "/"); at >= 0 && *path; path += strspn(path, "/")) {
        char name[256];
        size_t length = strcspn(path, "/");
        snprintf(name, sizeof name, "%.*s", (int)length, path);
        path += length;
        errno = ENOENT;
        int next = length < sizeof name && strcmp(name, "..") != 0
                       ? openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                       : -1;
        close(at);
        at = next;
    }
    return at;
}

static int locate_in_root(int root, const char *path)
{
    /* openat2 is newer than some systems' headers, and has one number on every CPU. */
    enum { OPENAT2 = 437, NO_MAGIC_LINKS = 0x02, IN_ROOT = 0x10 };
    struct {
        uint64_t flags, mode, resolve;
    } how = {O_PATH | O_CLOEXEC, 0, IN_ROOT | NO_MAGIC_LINKS};
    return (int)syscall(OPENAT2, root, path, &how, sizeof how);
}

bool file_follows_links_in_roots(void)
{
    return locate_in_root(-1, "") < 0 && errno != ENOSYS && errno != EPERM;
}

/* An O_PATH descriptor: making one has no effect on a FIFO or a device. */
static int locate(int root, const char *path)
{
    if (root < 0)
        return open(path, O_PATH | O_CLOEXEC);
    int place = locate_in_root(root, path);
    return place < 0 && (errno == ENOSYS || errno == EPERM) ? locate_without_links(root, path) : place;
}

/* Some files of the kernel's own look regular, yet block or act when read. */
static bool is_plain_file(int place)
{
    struct stat status;
    struct statfs system;
    if (fstat(place, &status) || !S_ISREG(status.st_mode) || fstatfs(place, &system))
        return false;
    return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
           system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

DescriptorLink file_link_of(int fd)
{
    DescriptorLink link;
    snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", fd);
    return link;
}

int file_open_regular(int root, const char *path)
{
    int place = locate(root, path);
    if (place < 0)
        return -1;
    int fd = -1, cause = EINVAL;
    if (is_plain_file(place)) {
        /* A lease must not block us. */
        fd = open(file_link_of(place).path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        cause = errno;
    }
    close(place);
    errno = cause;
    return fd;
}

char *file_read_all(int fd, size_t limit, size_t *size)
{
    VECTOR(char) text = {0};
    for (;;) {
        VECTOR_RESERVE(&text, text.count + 4097);
        ssize_t got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        if (got == 0)
            break;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0 || (text.count += (size_t)got) > limit) {
            int cause = got < 0 ? errno : EFBIG;
            free(text.items);
            errno = cause;
            return NULL;
        }
    }
    text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return text.items;
}

void file_close_all_but(const int *kept, size_t count)
{
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        return;
    for (const struct dirent *entry; (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        bool keep = entry->d_name[0] == '.' || fd == dirfd(open_files);
        for (size_t i = 0; i < count; i++)
            keep |= fd == kept[i];
        if (!keep)
            close(fd);
    }
    closedir(open_files);
}
