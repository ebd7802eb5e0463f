#include "tui/status.h"

#include <stdio.h>
#include <string.h>

void status_read_recorder(Status *status, const Recorder *recorder)
{
    status->live = recorder != NULL;
    if (recorder)
        status->state = recorder_state(recorder);
}

static void read_target(Status *status, const Profile *profile)
{
    const Process *first = NULL;
    bool merged = false;
    status->process_count = 0;
    VECTOR_FOR_EACH (process, &profile->processes) {
        status->process_count += process->serial != 0;
        merged |= process->serial && !process->pid;
        if (process->serial && (!first || process->serial < first->serial))
            first = process;
    }
    const char *name = first && first->name ? profile_string(profile, first->name) : "profile";
    char pid[32] = "", others[48] = "";
    if (first && first->pid)
        snprintf(pid, sizeof pid, " (%d)", first->pid);
    if (status->process_count > 1 && merged)
        snprintf(others, sizeof others, " and others");
    else if (status->process_count > 1)
        snprintf(others, sizeof others, " and %zu more", status->process_count - 1);
    snprintf(status->target, sizeof status->target, "%.256s%s%s", name, pid, others);
}

static void count_threads(Status *status, const Profile *profile)
{
    bool recording = status_is_recording(status);
    status->thread_count = 0;
    status->uncounted_threads = false;
    memset(status->threads_by_state, 0, sizeof status->threads_by_state);
    VECTOR_FOR_EACH (thread, &profile->threads) {
        if (!thread->serial || (recording && thread->exited))
            continue;
        status->thread_count += thread->tid != 0;
        status->uncounted_threads |= !thread->tid;
        if (recording && thread->latest != NO_ID)
            status->threads_by_state[profile_sample(profile, thread->latest, NULL)->state]++;
    }
}

void status_read_profile(Status *status, const Profile *profile, const Query *query, uint64_t only_process)
{
    status->run = profile->run;
    status->host = profile_string(profile, profile->run.host);
    status->command = profile_string(profile, profile->run.command);
    status->gil = gil_summarize(profile, only_process);
    status->counts_calls = profile->calls.count > 0;
    read_target(status, profile);
    count_threads(status, profile);
    snprintf(status->why_empty, sizeof status->why_empty, "%s",
             query->paths.count ? "" : query_why_empty(query));
    status->notes.count = 0;
    VECTOR_FOR_EACH (note, &profile->notes)
        VECTOR_PUSH(&status->notes, (StatusNote){note->kind, profile_string(profile, note->text)});
}

void status_deinit(Status *status)
{
    VECTOR_FREE(&status->notes);
}
