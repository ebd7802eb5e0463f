#include "wait/file_lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/file_status.h"
#include "target/proc.h"

enum { SET_AND_WAIT_64 = 14 }; /* of 32-bit programs */

/* Asks no file server, which may be the very thing that is stuck. */
static bool identify_file(pid_t pid, int fd, uint64_t *device, uint64_t *inode)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    FileStatus file;
    if (!file_status(AT_FDCWD, path, &file))
        return false;
    *device = file.device;
    *inode = file.inode;
    return true;
}

/* A struct flock: type, whence, start and length. */
static void read_range(const Syscall *call, unsigned word_size, Memory memory, FileLock *wanted)
{
    size_t offset_size = word_size == 4 && call->arguments[1] == F_SETLKW ? 4 : 8;
    uint8_t bytes[24];
    Cursor fields = cursor_over(bytes, memory_read_some(memory, call->arguments[2], bytes, sizeof bytes));
    wanted->is_exclusive = cursor_unsigned(&fields, 2) == F_WRLCK;
    bool from_start = cursor_unsigned(&fields, 2) == SEEK_SET;
    cursor_take(&fields, word_size - 4);
    int64_t start = cursor_signed(&fields, offset_size), length = cursor_signed(&fields, offset_size);
    wanted->first = (uint64_t)start + (length < 0 ? (uint64_t)length : 0);
    wanted->last = !length ? UINT64_MAX : (uint64_t)start + (length > 0 ? (uint64_t)length : 0) - 1;
    if (fields.overrun || !from_start) {
        wanted->first = 1;
        wanted->last = 0;
    }
}

bool file_lock_from_call(pid_t tid, const Syscall *call, bool is_flock, unsigned word_size, Memory memory,
                         FileLock *wanted)
{
    int command = (int)call->arguments[1];
    *wanted = (FileLock){.is_flock = is_flock, .is_exclusive = command & LOCK_EX, .last = UINT64_MAX};
    if (!is_flock && command != F_SETLKW && command != F_OFD_SETLKW &&
        (word_size != 4 || command != SET_AND_WAIT_64))
        return false;
    if (!is_flock)
        read_range(call, word_size, memory, wanted);
    return identify_file(tid, (int)call->arguments[0], &wanted->device, &wanted->inode);
}

/* Each lock has a line such as "lock:\t1: FLOCK  ADVISORY  WRITE 812 fe:00:5310 0 EOF". */
bool file_lock_conflicts(const char *info, const FileLock *wanted)
{
    for (const char *line = info; wanted->first <= wanted->last && (line = strstr(line, "lock:\t")); line++) {
        char kind[8], mode[8], first[24], last[24];
        if (sscanf(line, "lock: %*s %7s %*s %7s %*s %*s %23s %23s", kind, mode, first, last) != 4)
            continue;
        bool same_kind =
            wanted->is_flock ? !strcmp(kind, "FLOCK") : !strcmp(kind, "POSIX") || !strcmp(kind, "OFDLCK");
        if (same_kind && (wanted->is_exclusive || !strcmp(mode, "WRITE")) &&
            strtoull(first, NULL, 10) <= wanted->last &&
            (!strcmp(last, "EOF") || strtoull(last, NULL, 10) >= wanted->first))
            return true;
    }
    return false;
}

bool file_lock_is_held(pid_t pid, int fd, const FileLock *wanted)
{
    char *info = proc_read(NULL, "/proc/%d/fdinfo/%d", pid, fd);
    uint64_t device = 0, inode = 0;
    bool is_held = info && file_lock_conflicts(info, wanted) && identify_file(pid, fd, &device, &inode) &&
                   device == wanted->device && inode == wanted->inode;
    free(info);
    return is_held;
}
