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
    RunFacts run;
    char target[512];
    size_t process_entries; /* one for each program that a process ran */
    size_t thread_count;    /* of a recording in progress, only those that have not exited */
    bool uncounted_threads; /* there were more: merged after they exited, or not told apart by the file */
    size_t threads_by_state[STATE_COUNT];
    GilSummary gil;
    bool counts_calls;
    char why_empty[512];

    Arena texts; /* holds those below, since a reset frees the profile's */
    const char *host, *command;
    VECTOR(StatusNote) notes;
} Status;

/* `recorder` is NULL for a saved profile. Read it first: a final state promises a complete profile. */
void status_read_recorder(Status *status, const Recorder *recorder);
void status_read_profile(Status *status, const Profile *profile, const Query *query, uint64_t only_process);
void status_deinit(Status *status);

/* Whether there is a recording that has not ended. */
static inline bool status_is_recording(const Status *status)
{
    return status->live && (status->state == RECORDER_SAMPLING || status->state == RECORDER_PAUSED);
}
