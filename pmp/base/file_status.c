#include "base/file_status.h"

#include <linux/fcntl.h>
#include <linux/stat.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Newer than some systems' headers. */
enum { HAS_MOUNT_ID = 0x1000, MOUNT_ID_OFFSET = 0x90 };
enum { TYPE_BITS = 0170000 };

bool file_status(int directory, const char *path, FileStatus *status)
{
    struct statx file;
    if (syscall(SYS_statx, directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                STATX_TYPE | STATX_INO | STATX_SIZE | HAS_MOUNT_ID, &file))
        return false;
    *status = (FileStatus){file.stx_mode & TYPE_BITS,
                           file.stx_rdev_major,
                           file.stx_rdev_minor,
                           makedev(file.stx_dev_major, file.stx_dev_minor),
                           file.stx_ino,
                           0,
                           file.stx_size};
    if (file.stx_mask & HAS_MOUNT_ID)
        memcpy(&status->mount, (const char *)&file + MOUNT_ID_OFFSET, sizeof status->mount);
    return true;
}
