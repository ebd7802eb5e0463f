/* A recording in progress. It samples and names on threads of its own, and fills a profile. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "profile/profile.h"
#include "sample/options.h"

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

/* Tasks are sampled too from the next reset on, so that they and the threads have the same ticks. */
void recorder_add_tasks(Recorder *recorder);
bool recorder_samples_tasks(const Recorder *recorder);

/* Waits a moment, at most, for the samples so far to reach the profile. Call without the lock. */
void recorder_catch_up(Recorder *recorder);

/* Ends the sampling, and waits until the profile is complete. Call without the lock. */
void recorder_finish(Recorder *recorder);

/* After that: false if some of the job was not done, such as counting a function that never turned up. */
bool recorder_succeeded(Recorder *recorder, Error *error);
