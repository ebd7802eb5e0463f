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

static uint64_t signals_in(const char *status, const char *key)
{
    const char *set = proc_field(status, key);
    return set ? strtoull(set, NULL, 16) : UINT64_MAX;
}

static bool handler_is_due(pid_t tid, int signal)
{
    char *status = proc_read(NULL, "/proc/%d/status", tid);
    uint64_t due =
        (signals_in(status, "SigPnd") | signals_in(status, "ShdPnd")) & ~signals_in(status, "SigBlk");
    due |= signal ? UINT64_C(1) << (signal - 1) : 0;
    bool is_due = !status || (due & signals_in(status, "SigCgt"));
    free(status);
    return is_due;
}

static bool is_epoll(DIR *descriptors, const char *name)
{
    char target[32] = "";
    return readlinkat(dirfd(descriptors), name, target, sizeof target - 1) > 0 &&
           !strcmp(target, "anon_inode:[eventpoll]");
}

/* ARGUMENT_LOST unless the thread has just one, though maybe under several numbers. */
static uint64_t only_epoll_descriptor(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return ARGUMENT_LOST;
    uint64_t found = ARGUMENT_LOST;
    const struct dirent *entry = NULL;
    for (size_t seen = 0; (entry = readdir(descriptors)) && seen < MOST_DESCRIPTORS; seen++) {
        if (!is_epoll(descriptors, entry->d_name))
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

bool forgotten_call_can_restart(pid_t tid, int signal, Syscall *call)
{
    if (call->arguments[0] == ARGUMENT_LOST &&
        text_starts_with(arch_syscall_name(call->number, sizeof(uint64_t)), "epoll_"))
        call->arguments[0] = only_epoll_descriptor(tid);
    return call->arguments[0] != ARGUMENT_LOST && !handler_is_due(tid, signal);
}
