/* The facts that the header shows, copied out of the profile while it is locked. */
#pragma once

#include "base/arena.h"
#include "query/threads.h"
#include "record/recorder.h"

typedef struct {
    NoteKind kind;
    const char *text;
} StatusNote;

typedef struct {
    bool live;
    RecorderState state;
    RunFacts run; /* always of the whole */

    /* With a range, the threads and the GIL below are those of the range. */
    bool has_range;
    bool is_past;   /* it ends early, so what the threads do now is no part of it */
    TimeSpan range; /* as its ticks cover it; as asked, if it has none */

    char target[512];
    size_t process_entries; /* one for each program that a process ran */
    size_t thread_count;    /* of a recording in progress, only those that have not exited */
    bool uncounted_threads; /* there were more: merged after they exited, or not told apart by the file */
    size_t threads_by_state[STATE_COUNT];
    GilSummary gil;
    bool counts_calls, has_stalls, has_tasks, of_tasks;
    char why_empty[512];

    Arena texts; /* holds those below, since a reset frees the profile's */
    const char *host, *command;
    VECTOR(StatusNote) notes;
} Status;

/* `recorder` is NULL for a saved profile. Read it first: a final state promises a complete profile. */
void status_read_recorder(Status *status, const Recorder *recorder);
void status_read_profile(Status *status, const Profile *profile, const Query *query,
                         const Selection *selection);
void status_deinit(Status *status);

/* Whether there is a recording that has not ended. */
static inline bool status_is_recording(const Status *status)
{
    return status->live && (status->state == RECORDER_SAMPLING || status->state == RECORDER_PAUSED);
}

/* Whether the views reach up to what the threads are doing now. */
static inline bool status_shows_present(const Status *status)
{
    return status_is_recording(status) && !status->is_past;
}
