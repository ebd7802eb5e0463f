/* Counting calls with a hardware breakpoint, which needs no privilege. A CPU has only a few. */
#pragma once

#include "target/perf_event.h"

typedef enum { BREAKPOINT_SET, BREAKPOINT_MISSED_THREAD, BREAKPOINT_REFUSED } BreakpointResult;

/* Covers the process's threads and those that they start, until it calls exec. Refusal leaves an errno:
 * ENOSPC when the CPU has none left. */
BreakpointResult breakpoint_set(pid_t pid, uint64_t address, DescriptorList *events);
uint64_t breakpoint_read(const DescriptorList *events);
void breakpoint_clear(DescriptorList *events);
