#include "target/wait_reason.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "target/memory.h"
#include "target/syscall_traits.h"

/* -1 unless the call waits on exactly one. */
static int awaited_descriptor(pid_t tid, const Syscall *call, unsigned word_size)
{
    unsigned traits = syscall_traits(call->number, word_size);
    if (traits & SYSCALL_ON_DESCRIPTOR)
        return (int)call->arguments[0];
    struct pollfd polled;
    if ((traits & SYSCALL_POLLS) && call->arguments[1] == 1 &&
        memory_read(memory_of_thread(tid), call->arguments[0], &polled, sizeof polled))
        return polled.fd;
    return -1;
}

/* Inode numbers are left out, so that threads in the same kind of wait collapse. */
static void describe_descriptor(pid_t tid, int descriptor, char *text, size_t size)
{
    char path[64], link[256];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, descriptor);
    ssize_t length = readlink(path, link, sizeof link - 1);
    if (length <= 0)
        return;
    link[length] = '\0';
    char protocol[32] = "";
    if (text_starts_with(link, "socket:") &&
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0) {
        snprintf(text, size, " socket (%s)", protocol);
    } else if (text_starts_with(link, "anon_inode:")) {
        const char *kind = strchr(link, ':') + 1;
        kind += *kind == '[';
        snprintf(text, size, " %.*s", (int)strcspn(kind, "]"), kind);
    } else {
        int kept = link[0] == '/' ? (int)length : (int)strcspn(link, ":");
        snprintf(text, size, " %.*s%s", kept, link, length == sizeof link - 1 ? "..." : "");
    }
}

void wait_reason_describe(const ThreadProbe *probe, char state, const Syscall *call, unsigned word_size,
                          char reason[WAIT_REASON_SIZE])
{
    const char *name = arch_syscall_name(call->number, word_size);
    bool is_stopped = state == 'T' || state == 't';
    if (is_stopped)
        name = "stopped";
    else if (call->number == SYSCALL_NONE)
        name = "no system call";
    int length = name ? snprintf(reason, WAIT_REASON_SIZE, "%s", name)
                      : snprintf(reason, WAIT_REASON_SIZE, "system call %ld", call->number);
    int descriptor = is_stopped ? -1 : awaited_descriptor(probe->tid, call, word_size);
    if (descriptor >= 0)
        describe_descriptor(probe->tid, descriptor, reason + length, WAIT_REASON_SIZE - (size_t)length);
}

static long number_of(const char *name, unsigned word_size)
{
    enum { MOST_CALLS = 512 };
    for (long number = 0; number < MOST_CALLS; number++) {
        const char *known = arch_syscall_name(number, word_size);
        if (known && !strcmp(known, name))
            return number;
    }
    return SYSCALL_NONE;
}

/* Only futex, poll and the sleeps restart in this way. The kernel leaves the sleeps' functions out of the
 * wait channel, so they are what remains. */
long wait_reason_find_restarted(ThreadProbe *probe, const Syscall *call, unsigned word_size)
{
    enum { FIRST_POINTER = 4096 };
    char channel[128];
    if (!thread_probe_wait_channel(probe, channel, sizeof channel))
        return call->number;
    bool takes_clock = call->arguments[0] < FIRST_POINTER; /* nanosleep's first argument is an address */
    const char *name = strstr(channel, "futex")  ? "futex"
                       : strstr(channel, "poll") ? "poll"
                       : takes_clock             ? "clock_nanosleep"
                                                 : "nanosleep";
    long number = number_of(name, word_size);
    return number == SYSCALL_NONE ? call->number : number;
}
