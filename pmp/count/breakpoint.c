#include "count/breakpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stddef.h>
#include <unistd.h>

#include "arch/registers.h"
#include "target/proc.h"

/* inherit_thread and remove_on_exec, which the headers name only from Linux 5.13. */
static void set_newer_flags(struct perf_event_attr *event)
{
    enum { INHERIT_THREAD = 35, REMOVE_ON_EXEC = 36 };
    uint8_t *flags =
        (uint8_t *)event + offsetof(struct perf_event_attr, read_format) + sizeof event->read_format;
    flags[INHERIT_THREAD / 8] |= 1 << INHERIT_THREAD % 8;
    flags[REMOVE_ON_EXEC / 8] |= 1 << REMOVE_ON_EXEC % 8;
}

BreakpointResult breakpoint_set(pid_t pid, uint64_t address, DescriptorList *events)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = arch_breakpoint_length(),
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    set_newer_flags(&event);
    PidList before = {0}, after = {0};
    proc_list_threads(pid, &before);
    int cause = 0;
    for (size_t i = 0; !cause && i < before.count; i++) {
        int fd = perf_event_open(&event, before.items[i], PERF_ANY_CPU);
        if (fd >= 0)
            VECTOR_PUSH(events, fd);
        else if (errno != ESRCH)
            cause = errno;
    }
    /* A thread born meanwhile may or may not have inherited one, and a second would count it twice. */
    proc_list_threads(pid, &after);
    bool births =
        after.count && before.count && after.items[after.count - 1] != before.items[before.count - 1];
    VECTOR_FREE(&before);
    VECTOR_FREE(&after);
    if (!cause)
        return births ? BREAKPOINT_MISSED_THREAD : BREAKPOINT_SET;
    breakpoint_clear(events);
    errno = cause;
    return BREAKPOINT_REFUSED;
}

uint64_t breakpoint_read(const DescriptorList *events)
{
    uint64_t total = 0, hits = 0;
    VECTOR_FOR_EACH (fd, events)
        if (read(*fd, &hits, sizeof hits) == sizeof hits)
            total += hits;
    return total;
}

void breakpoint_clear(DescriptorList *events)
{
    VECTOR_FOR_EACH (fd, events)
        close(*fd);
    VECTOR_FREE(events);
}
