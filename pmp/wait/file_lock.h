/* Locks on files: flock, and fcntl's of both kinds.
 *
 * Holders are found in each descriptor's fdinfo. /proc/locks would name them too, but reading it holds up
 * every file lock on the machine. */
#pragma once

#include "arch/syscalls.h"
#include "target/memory.h"

typedef struct {
    bool is_flock, is_exclusive;
    uint64_t first, last; /* bytes */
    uint64_t device, inode;
} FileLock;

/* The lock that a call of flock or fcntl waits for. False for any other use of those. Sets `last` below
 * `first` if the range is unknown. */
bool file_lock_from_call(pid_t tid, const Syscall *call, bool is_flock, unsigned word_size, Memory memory,
                         FileLock *wanted);

/* Whether the process's descriptor holds a lock that stands in the way. */
bool file_lock_is_held(pid_t pid, int fd, const FileLock *wanted);

/* The same, from the text of the descriptor's fdinfo. */
bool file_lock_conflicts(const char *info, const FileLock *wanted);
