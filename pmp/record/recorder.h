/* A recording in progress. It samples and names on threads of its own, and fills a profile. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "profile/profile.h"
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
    bool paused, kernel;
    bool wants_lines;
    bool watched; /* someone looks at the profile as it grows: keep it fresh, and keep its recent past */
    const char *const *counted; /* each GLOB[@MODULE] */
    size_t counted_count;
    const char *command_line;
} RecorderOptions;

typedef enum {
    RECORDER_SAMPLING,
    RECORDER_PAUSED,
    RECORDER_REACHED_LIMIT, /* of ticks or time, or was told to finish */
    RECORDER_TARGET_GONE,
} RecorderState;

typedef struct Recorder Recorder;

/* NULL if a target cannot be sampled. What `options` points to outlives the recorder. */
Recorder *recorder_start(const RecorderOptions *options, Error *error);
void recorder_destroy(Recorder *recorder);

/* Holding the lock delays naming, never a tick. */
Profile *recorder_lock(Recorder *recorder);
void recorder_unlock(Recorder *recorder);

/* The two final states are reported only once the profile is complete. */
RecorderState recorder_state(const Recorder *recorder);

/* Becomes readable, for good, in a final state. */
int recorder_finished_fd(const Recorder *recorder);

/* Safe in a signal handler. */
void recorder_set_paused(Recorder *recorder, bool paused);

/* Forgets the samples so far. Call without the lock. */
void recorder_reset(Recorder *recorder);

/* Waits a moment, at most, for the samples so far to reach the profile. Call without the lock. */
void recorder_catch_up(Recorder *recorder);

/* Ends the sampling, and waits until the profile is complete. Call without the lock. */
void recorder_finish(Recorder *recorder);

/* After that: false if some of the job was not done, such as counting a function that never turned up. */
bool recorder_succeeded(Recorder *recorder, Error *error);
