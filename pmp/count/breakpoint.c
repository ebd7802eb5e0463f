#include "count/breakpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <unistd.h>

#include "arch/registers.h"
#include "target/proc.h"

BreakpointResult breakpoint_set(pid_t pid, uint64_t address, DescriptorList *events)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = arch_breakpoint_length(),
        .inherit = 1,
        .inherit_thread = 1,
        .remove_on_exec = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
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
