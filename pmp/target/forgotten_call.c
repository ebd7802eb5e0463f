#include "target/forgotten_call.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "target/proc.h"
#include "target/syscall_traits.h"

static uint64_t signals_in(const char *status, const char *key)
{
    const char *set = proc_field(status, key);
    return set ? strtoull(set, NULL, 16) : UINT64_MAX;
}

static uint64_t signal_bit(uint64_t signal)
{
    return signal - 1 < 64 ? UINT64_C(1) << (signal - 1) : 0;
}

static bool descriptor_is(pid_t tid, uint64_t descriptor, const char *kind)
{
    char path[64], target[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%" PRIu32, tid, (uint32_t)descriptor);
    return readlink(path, target, sizeof target - 1) > 0 && text_starts_with(target, kind);
}

/* If the thread is in fact just back from a handler on another stack, the "argument" is whatever that left
 * in the register: often its signal's number. */
static bool is_plausible(pid_t tid, const Syscall *call, uint64_t caught)
{
    const char *name = arch_syscall_name(call->number, sizeof(uint64_t));
    if (text_starts_with(name, "epoll_"))
        return descriptor_is(tid, call->arguments[0], "anon_inode:[eventpoll]");
    if (text_starts_with(name, "io_uring_"))
        return descriptor_is(tid, call->arguments[0], "anon_inode:[io_uring]");
    if (caught & signal_bit(call->arguments[0]))
        return false;
    bool to_socket_only = strcmp(name, "sendfile") != 0 && strcmp(name, "splice") != 0;
    return !(syscall_traits(call->number, sizeof(uint64_t)) & SYSCALL_ON_DESCRIPTOR) ||
           descriptor_is(tid, call->arguments[0], to_socket_only ? "socket:" : "");
}

bool forgotten_call_recall(pid_t tid, int signal, Syscall *call)
{
    char *text = proc_read(NULL, "/proc/%d/syscall", tid), *next = text;
    bool known = text && strtol(text, &next, 10) == call->number && next != text;
    if (known)
        call->arguments[0] = strtoull(next, NULL, 16);
    free(text);

    /* A handler that is about to run is owed the EINTR. */
    char *status = proc_read(NULL, "/proc/%d/status", tid);
    uint64_t caught = signals_in(status, "SigCgt"), blocked = signals_in(status, "SigBlk");
    uint64_t due = signal_bit((uint64_t)signal) |
                   ((signals_in(status, "SigPnd") | signals_in(status, "ShdPnd")) & ~blocked);
    known = known && status;
    free(status);
    return known && !(due & caught) && is_plausible(tid, call, caught);
}
