#include "target/forgotten_call.h"

#include <dirent.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "target/proc.h"

/* Each takes a few microseconds, for which the target is held. */
enum { MOST_DESCRIPTORS = 4096 };

static bool handler_is_due(pid_t tid, int signal)
{
    char *status = proc_read(NULL, "/proc/%d/status", tid);
    uint64_t due = (proc_number(status, "SigPnd", 16) | proc_number(status, "ShdPnd", 16)) &
                   ~proc_number(status, "SigBlk", 16);
    due |= signal ? UINT64_C(1) << (signal - 1) : 0;
    bool is_due = !status || (due & proc_number(status, "SigCgt", 16));
    free(status);
    return is_due;
}

static bool leads_to(DIR *descriptors, const char *name, const char *kind)
{
    char target[32] = "";
    return readlinkat(dirfd(descriptors), name, target, sizeof target - 1) > 0 && !strcmp(target, kind);
}

/* ARGUMENT_LOST unless the thread has just one of this kind, though maybe under several numbers. */
static uint64_t only_descriptor(pid_t tid, const char *kind)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return ARGUMENT_LOST;
    uint64_t found = ARGUMENT_LOST;
    const struct dirent *entry = NULL;
    for (size_t seen = 0; (entry = readdir(descriptors)) && seen < MOST_DESCRIPTORS; seen++) {
        if (!leads_to(descriptors, entry->d_name, kind))
            continue;
        uint64_t number = strtoull(entry->d_name, NULL, 10);
        if (found != ARGUMENT_LOST && syscall(SYS_kcmp, tid, tid, KCMP_FILE, found, number))
            break;
        found = number;
    }
    found = entry ? ARGUMENT_LOST : found;
    closedir(descriptors);
    return found;
}

static uint64_t only_possible_argument(pid_t tid, const Syscall *call)
{
    enum { URING_FLAGS = 3, URING_BY_INDEX = 1 << 4 };
    const char *name = arch_syscall_name(call->number, sizeof(uint64_t));
    if (text_starts_with(name, "epoll_"))
        return only_descriptor(tid, "anon_inode:[eventpoll]");
    if (!strcmp(name, "io_uring_enter") && !(call->arguments[URING_FLAGS] & URING_BY_INDEX))
        return only_descriptor(tid, "anon_inode:[io_uring]");
    return ARGUMENT_LOST;
}

bool forgotten_call_can_restart(pid_t tid, int signal, Syscall *call)
{
    if (call->arguments[0] == ARGUMENT_LOST)
        call->arguments[0] = only_possible_argument(tid, call);
    return call->arguments[0] != ARGUMENT_LOST && !handler_is_due(tid, signal);
}
