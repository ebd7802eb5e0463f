/* Tells whether a thread has had a CPU, by one read of shared memory, and where it was when it last left one.
 *
 * The kernel writes a record whenever the thread gets or leaves a CPU, which costs it about half a
 * microsecond. Each watch locks two pages, and holds no descriptor. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "arch/registers.h"

/* All zeros is none. */
typedef struct {
    const struct perf_event_mmap_page *control;
    uint64_t mark;
    int64_t marked_at; /* when the mark last moved, or the watch began */
    bool was_off_cpu;  /* at the mark */
} SwitchWatch;

/* Registers are refused to those who may not see the kernel. If the thread is said to be `asleep`, the caller
 * checks afterwards that it stayed so. False, with errno, on failure. */
bool switch_watch_start(SwitchWatch *watch, pid_t tid, bool with_registers, bool asleep);
void switch_watch_stop(SwitchWatch *watch);

/* Starts afresh from now. */
void switch_watch_mark(SwitchWatch *watch);

/* True if the thread was off its CPU at the mark, and has not had one since. */
bool switch_watch_is_quiet(const SwitchWatch *watch);

/* True if since `time` the thread has not got or left a CPU, made a thread or process, called exec or exited.
 * It takes a mark after the last of those, and before `time`. */
bool switch_watch_is_silent_since(const SwitchWatch *watch, int64_t time);

/* At this moment; false if that is not known. */
bool switch_watch_is_off_cpu(const SwitchWatch *watch);

/* Those that a quiet thread left its CPU with. False if they are not known. */
bool switch_watch_registers(const SwitchWatch *watch, Registers *registers);
