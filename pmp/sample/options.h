/* What to sample, and how. */
#pragma once

#include "target/launch.h"
#include "unwind/unwind.h"

typedef enum {
    STOP_AUTO, /* see pause_policy.h */
    STOP_RUNNING,
    STOP_ALL,
    STOP_NEVER,
    STOP_FOR_PROBES, /* never for a sample; the recorder's own choice, where that would spoil a count */
} StopMode;

static inline bool stop_mode_pauses_for_samples(StopMode mode)
{
    return mode == STOP_AUTO || mode == STOP_RUNNING || mode == STOP_ALL;
}

typedef struct {
    const pid_t *pids;
    size_t pid_count;
    Launch *launch;    /* instead of `pids`; or NULL */
    bool everyone;     /* instead of either: every process */
    bool only_running; /* no other state will be shown, so sleepers need not be read */
    bool children;
    bool outlast_command; /* go on until its descendants have exited too */
    double frequency;
    uint64_t max_ticks; /* 0 is no limit */
    int64_t duration;   /* nanoseconds; 0 is no limit */
    StopMode stop;
    UnwindMethod unwind;
    DebugSearch search;
    const char *sysroot; /* for cores; or NULL */
    bool paused, kernel, tasks, locals;
    bool is_traced; /* by the watcher for crashes, so that no thread can be paused */
    bool wants_lines;
    bool watched;               /* someone looks at the profile as it grows: keep it fresh */
    bool saves_pieces;          /* so the order of older samples is worth little memory */
    int64_t shortest_stall;     /* that a trigger waits for; or 0 */
    const char *const *counted; /* each GLOB[@MODULE] */
    size_t counted_count;
    const char *command_line;
} RecorderOptions;
