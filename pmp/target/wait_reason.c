#include "target/wait_reason.h"

#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "target/memory.h"
#include "target/syscall_traits.h"

static void find_descriptor(pid_t tid, const Syscall *call, unsigned word_size, AwaitedDescriptor *descriptor)
{
    unsigned traits = syscall_traits(call->number, word_size);
    struct pollfd polled;
    if (traits & SYSCALL_ON_DESCRIPTOR) {
        const char *name = arch_syscall_name(call->number, word_size);
        descriptor->fd = (int)call->arguments[0];
        descriptor->reads = strstr(name, "read") || strstr(name, "recv");
        descriptor->writes = strstr(name, "write") || strstr(name, "send");
    } else if ((traits & SYSCALL_POLLS) && call->arguments[1] == 1 &&
               memory_read(memory_of_thread(tid), call->arguments[0], &polled, sizeof polled)) {
        descriptor->fd = polled.fd;
        descriptor->reads = polled.events & POLLIN;
        descriptor->writes = polled.events & POLLOUT;
    }
}

void wait_reason_find_descriptor(pid_t tid, const Syscall *call, unsigned word_size,
                                 AwaitedDescriptor *descriptor)
{
    char path[64], *link = descriptor->link, *label = descriptor->label;
    descriptor->fd = -1;
    *link = *label = '\0';
    find_descriptor(tid, call, word_size, descriptor);
    if (descriptor->fd < 0)
        return;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, descriptor->fd);
    ssize_t length = readlink(path, link, DESCRIPTOR_LINK_SIZE - 1);
    if (length <= 0)
        return;
    link[length] = '\0';
    memset(descriptor->protocol, 0, sizeof descriptor->protocol);
    if (text_starts_with(link, "socket:") &&
        getxattr(path, "system.sockprotoname", descriptor->protocol, sizeof descriptor->protocol - 1) > 0) {
        snprintf(label, sizeof descriptor->label, "socket (%s)", descriptor->protocol);
    } else if (text_starts_with(link, "anon_inode:")) {
        const char *kind = strchr(link, ':') + 1;
        kind += *kind == '[';
        snprintf(label, sizeof descriptor->label, "%.*s", (int)strcspn(kind, "]"), kind);
    } else {
        int kept = link[0] == '/' ? (int)length : (int)strcspn(link, ":");
        snprintf(label, sizeof descriptor->label, "%.*s%s", kept, link,
                 length == DESCRIPTOR_LINK_SIZE - 1 ? "..." : "");
    }
}

void wait_reason_describe(char state, const Syscall *call, unsigned word_size,
                          const AwaitedDescriptor *descriptor, char reason[WAIT_REASON_SIZE])
{
    const char *name = arch_syscall_name(call->number, word_size);
    if (state == 'T' || state == 't')
        snprintf(reason, WAIT_REASON_SIZE, WAIT_REASON_STOPPED);
    else if (call->number == SYSCALL_NONE)
        snprintf(reason, WAIT_REASON_SIZE, "no system call");
    else if (!name)
        snprintf(reason, WAIT_REASON_SIZE, "system call %ld", call->number);
    else
        snprintf(reason, WAIT_REASON_SIZE, "%s%s%s", name, *descriptor->label ? " " : "", descriptor->label);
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

long wait_reason_guess_restarted(const Syscall *call, unsigned word_size)
{
    const char *name = arch_syscall_name(call->number, word_size);
    bool is_futex = name && !strcmp(name, "restart_syscall") &&
                    ((int)call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
                    (uint32_t)call->arguments[5] == FUTEX_BITSET_MATCH_ANY;
    return is_futex ? number_of("futex", word_size) : call->number;
}
