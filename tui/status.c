#include "tui/status.h"

#include <stdio.h>
#include <string.h>

#include "profile/census.h"
#include "query/ranged.h"

void status_read_recorder(Status *status, const Recorder *recorder)
{
    status->live = recorder != NULL;
    if (recorder)
        status->state = recorder_state(recorder);
}

static void read_target(Status *status, const Profile *profile, const Census *census)
{
    status->process_entries = 0;
    VECTOR_FOR_EACH (process, &profile->processes)
        status->process_entries += process->serial != 0;
    char pid[32] = "", others[48] = "";
    if (census->first && census->first->pid)
        snprintf(pid, sizeof pid, " (%d)", census->first->pid);
    if (census->processes > 1)
        snprintf(others, sizeof others, " and %s%zu more", census->maybe_more ? "at least " : "",
                 census->processes - 1);
    snprintf(status->target, sizeof status->target, "%.256s%s%s", census->first ? census->name : "profile",
             pid, others);
}

static void count_threads(Status *status, const Query *query, const Census *census)
{
    const Profile *profile = query->profile;
    bool recording = status_shows_present(status);
    status->thread_count = recording ? 0 : census->threads;
    status->uncounted_threads = !recording && census->more_threads;
    memset(status->threads_by_state, 0, sizeof status->threads_by_state);
    if (!recording && status->has_range)
        status->thread_count = ranged_thread_count(query, &status->uncounted_threads);
    if (!recording)
        return;
    VECTOR_FOR_EACH (thread, &profile->threads) {
        if (!thread->serial || thread->exited || thread->is_task != status->of_tasks)
            continue;
        status->thread_count++;
        if (thread->latest != NO_ID)
            status->threads_by_state[profile_sample(profile, thread->latest, NULL)->state]++;
    }
}

static const char *copy_text(Status *status, const Profile *profile, StringId id)
{
    return arena_copy_text(&status->texts, profile_string(profile, id));
}

void status_read_profile(Status *status, const Profile *profile, const Query *query,
                         const Selection *selection)
{
    status->run = profile->run;
    arena_deinit(&status->texts);
    status->host = copy_text(status, profile, profile->run.host);
    status->command = copy_text(status, profile, profile->run.command);
    status->has_range = query_has_range(query);
    status->is_past = ranged_ends_early(query);
    status->range = query->window.tick_count > 0 ? query->window.time
                                                 : timeline_resolve(&profile->timeline, selection->range);
    status->gil = status->has_range ? ranged_gil(query, selection->only_process)
                                    : gil_summarize(profile, selection->only_process);
    status->counts_calls = profile->calls.count > 0;
    status->has_tasks = profile_has_tasks(profile);
    status->of_tasks = selection->tasks;
    status->has_stalls = profile->stalls.count > 0;
    Census census = census_take(profile, selection->tasks);
    read_target(status, profile, &census);
    count_threads(status, query, &census);
    snprintf(status->why_empty, sizeof status->why_empty, "%s",
             query->paths.count ? "" : query_why_empty(query));
    status->notes.count = 0;
    VECTOR_FOR_EACH (note, &profile->notes)
        VECTOR_PUSH(&status->notes, (StatusNote){note->kind, copy_text(status, profile, note->text)});
}

void status_deinit(Status *status)
{
    VECTOR_FREE(&status->notes);
    arena_deinit(&status->texts);
}
