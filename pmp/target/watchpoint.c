#include "target/watchpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "target/descriptors.h"

enum { ALLOWANCE = 64 };

bool watchpoint_set(Watchpoint *watchpoint, pid_t tid, uint64_t address)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_8,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TIME,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    if (!descriptors_take(DESCRIPTOR_FOR_TRIGGER)) {
        errno = EMFILE;
        return false;
    }
    Watchpoint fresh = {.fd = perf_event_open(&attributes, tid, PERF_ANY_CPU), .allowance = ALLOWANCE};
    if (fresh.fd >= 0 && perf_ring_map(&fresh.ring, fresh.fd, (size_t)getpagesize())) {
        ioctl(fresh.fd, PERF_EVENT_IOC_REFRESH, ALLOWANCE);
        *watchpoint = fresh;
        return true;
    }
    if (fresh.fd >= 0)
        close(fresh.fd);
    descriptors_give_back(DESCRIPTOR_FOR_TRIGGER);
    return false;
}

void watchpoint_clear(Watchpoint *watchpoint)
{
    if (!watchpoint->ring.control)
        return;
    perf_ring_unmap(&watchpoint->ring);
    close(watchpoint->fd);
    descriptors_give_back(DESCRIPTOR_FOR_TRIGGER);
    *watchpoint = (Watchpoint){0};
}

int watchpoint_collect(Watchpoint *watchpoint, int64_t *last_write)
{
    static uint8_t scratch[LARGEST_PERF_RECORD];
    unsigned writes = 0;
    for (Cursor record; perf_ring_peek(&watchpoint->ring, scratch, &record);
         perf_ring_pop(&watchpoint->ring)) {
        uint32_t type = (uint32_t)cursor_unsigned(&record, sizeof(struct perf_event_header));
        if (type != PERF_RECORD_SAMPLE || ++writes >= watchpoint->allowance)
            return -1;
        *last_write = cursor_signed(&record, sizeof *last_write);
    }
    watchpoint->allowance -= writes;
    if (watchpoint->allowance <= ALLOWANCE / 2) {
        ioctl(watchpoint->fd, PERF_EVENT_IOC_REFRESH, ALLOWANCE - watchpoint->allowance);
        watchpoint->allowance = ALLOWANCE;
    }
    return (int)writes;
}
