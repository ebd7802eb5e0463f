/* Tells when a thread writes to 8 bytes of memory, by one of the CPU's debug registers. It needs no
 * privilege.
 *
 * Each write costs the thread a trap. So the kernel switches a watchpoint off after some tens of them, unless
 * they have been collected meanwhile. */
#pragma once

#include "target/perf_ring.h"

/* All zeros is none. */
typedef struct {
    PerfRing ring;
    int fd;
    unsigned allowance;
} Watchpoint;

/* False, with errno, on failure. */
bool watchpoint_set(Watchpoint *watchpoint, pid_t tid, uint64_t address);
void watchpoint_clear(Watchpoint *watchpoint);

/* The writes since the last time, or -1 if some went unseen. Sets the time of the last, if there were any. */
int watchpoint_collect(Watchpoint *watchpoint, int64_t *last_write);
