#include "profile/excerpt.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "profile/tables.h"

const char COARSE_NOTE[] =
    "The timeline reached its memory limit, so its oldest part was coarsened. Totals and "
    "stalls are exact, but a range there is widened.";

/* The new id of each sample that the window has, for the caller to free. */
static SampleId *copy_samples(Profile *part, const Profile *profile, const Window *window)
{
    uint64_t *counts = timeline_counts(&profile->timeline, window, profile_sample_count(profile));
    SampleId *ids = xcalloc(profile_sample_count(profile), sizeof *ids);
    for (ThreadId id = 0; id < part->threads.count; id++) {
        Thread *thread = &part->threads.items[id];
        SampleId last = NO_ID;
        RunCursor cursor = timeline_runs_in(&profile->timeline, id, window);
        for (Run run; run_cursor_next(&cursor, &run); last = run.sample) {
            ids[run.sample] = tables_add_key(part->tables, profile_sample(profile, run.sample, NULL));
            part->tables->counts.items[ids[run.sample]] = counts[run.sample];
        }
        if (last == NO_ID)
            thread->serial = 0;
        if (last != thread->latest)
            thread->holder = 0;
        if (cursor.clock && thread->exited) /* by the end of the window */
            thread->exited = cursor.next == cursor.end && run_end(cursor.end[-1]) <= cursor.ticks.to;
        thread->latest = last == NO_ID ? NO_ID : ids[last];
    }
    free(counts);
    return ids;
}

/* A process was looked at from its first sample to its last, and its GIL was held as often as a sample says.
 */
static void recount_processes(Profile *part)
{
    TickSpan *lives = xcalloc(part->processes.count, sizeof *lives);
    VECTOR_FOR_EACH (process, &part->processes) {
        process->ticks = 0;
        process->gil = (GilFacts){.kind = process->gil.kind, .ticks = process->gil.ticks};
        process->cpus = (CpuFacts){.allowed = process->cpus.allowed, .quota = process->cpus.quota};
    }
    for (ThreadId id = 0; id < part->timeline.lanes.count; id++) {
        const Lane *lane = &part->timeline.lanes.items[id];
        const TickClock *clock = &part->timeline.clocks.items[lane->clock];
        ProcessId process = part->threads.items[id].process;
        TickSpan *life = &lives[process];
        VECTOR_FOR_EACH (run, &lane->runs) {
            life->from = life->to && life->from < run->tick ? life->from : run->tick;
            life->to = life->to > run_end(*run) ? life->to : run_end(*run);
        }
        uint64_t end = life->to < clock->end ? life->to : clock->end;
        if (lane->runs.count && end > life->from)
            part->processes.items[process].ticks =
                (uint64_t)fmin((double)(end - life->from) * clock->weight, 0x1p53);
    }
    for (SampleId id = 0; id < profile_sample_count(part); id++) {
        uint64_t count = 0;
        const SampleKey *key = profile_sample(part, id, &count);
        part->processes.items[part->threads.items[key->thread].process].gil.held_ticks +=
            key->gil == GIL_HELD && !profile_is_of_task(part, key) ? count : 0;
    }
    VECTOR_FOR_EACH (process, &part->processes) {
        GilFacts *gil = &process->gil;
        gil->ticks = gil->ticks < process->ticks ? gil->ticks : process->ticks;
        gil->held_ticks = gil->held_ticks < gil->ticks ? gil->held_ticks : gil->ticks;
        if (!lives[process - part->processes.items].to)
            process->serial = 0;
    }
    free(lives);
}

static void drop_absent_deadlocks(Profile *part)
{
    Map stuck = {0};
    for (SampleId id = 0; part->deadlocked.count && id < profile_sample_count(part); id++)
        if (profile_sample(part, id, NULL)->deadlock == DEADLOCK_MEMBER)
            map_insert(&stuck, (uint64_t)part->threads.items[profile_sample(part, id, NULL)->thread].tid);
    size_t kept = 0;
    for (size_t i = 0, length = 0; i < part->deadlocked.count; i += length) {
        DeadlockMember *cycle = &part->deadlocked.items[i];
        length = cycle->length;
        if (!map_find(&stuck, (uint64_t)cycle->tid))
            continue;
        memmove(&part->deadlocked.items[kept], cycle, length * sizeof *cycle);
        kept += length;
    }
    part->deadlocked.count = kept;
    map_deinit(&stuck);
}

static void copy_notes(Profile *part, const Profile *profile)
{
    bool is_coarse = false;
    VECTOR_FOR_EACH (clock, &part->timeline.clocks)
        is_coarse |= clock->buckets > 0;
    VECTOR_FOR_EACH (note, &profile->notes) {
        const char *text = profile_string(profile, note->text);
        if (!note_gist(profile, note) && (is_coarse || strcmp(text, COARSE_NOTE) != 0))
            profile_add_typed_note(part, note->kind, text);
    }
}

static Profile *cut_out(const Profile *profile, const Window *window)
{
    Profile *part = tables_copy_facts(profile);
    SampleId *ids = copy_samples(part, profile, window);
    tables_copy_timeline(&part->timeline, &profile->timeline, window, NULL, ids);
    free(ids);
    VECTOR_FOR_EACH (stall, &profile->stalls)
        if (stall->time.start < window->time.end && stall->time.end > window->time.start &&
            part->threads.items[stall->key.thread].serial)
            VECTOR_PUSH(&part->stalls, *stall);
    recount_processes(part);
    drop_absent_deadlocks(part);
    copy_notes(part, profile);
    RunFacts *run = &part->run;
    run->ticks = (uint64_t)fmin(round(window->tick_count), 0x1p53);
    run->missed_ticks = (uint64_t)fmin(window->missed_count, 0x1p53);
    run->duration = window->duration;
    run->skipped_ticks = run->lost_records = 0;
    run->suspended = run->suspended ? -1 : 0;
    return part;
}

Profile *excerpt_of_window(const Profile *profile, const Window *window)
{
    Profile *part = cut_out(profile, window);
    if (part->calls.count)
        profile_add_note(part, "Calls are counted for a whole run only, so this part of it has none.");
    part->calls.count = 0;
    return part;
}

bool excerpt_check_range(const Profile *profile, TimeRange range, Error *error)
{
    if (!timeline_exists(&profile->timeline)) {
        error_set(error, "this profile has no timeline, so --since and --until cannot choose a range of it");
        return error_advise(error, "Files from other tools and from an older pmp have only totals.");
    }
    Window window = timeline_window(&profile->timeline, range);
    window_deinit(&window);
    if (window.tick_count > 0)
        return true;
    TimeSpan asked = timeline_resolve(&profile->timeline, range), whole = timeline_extent(&profile->timeline);
    if (asked.start > asked.end && range.since && range.until)
        return error_set(error, "the range is reversed: --since comes to %.3f s, and --until to %.3f s",
                         (double)asked.start / SECOND, (double)asked.end / SECOND);
    return error_set(error, "the range is empty: it has no tick of this profile, which ends at %.3f s",
                     (double)whole.end / SECOND);
}

Profile *excerpt_of_range(const Profile *profile, TimeRange range, Error *error)
{
    if (!excerpt_check_range(profile, range, error))
        return NULL;
    Window window = timeline_window(&profile->timeline, range);
    Profile *part = excerpt_of_window(profile, &window);
    window_deinit(&window);
    return part;
}

Seam seam_make(Profile *profile)
{
    Timeline *timeline = &profile->timeline;
    Seam seam = {.tick = timeline->sealed = timeline->clocks.items[0].end, .run = profile->run};
    VECTOR_FOR_EACH (process, &profile->processes)
        VECTOR_PUSH(&seam.processes, *process);
    VECTOR_FOR_EACH (call, &profile->calls)
        VECTOR_PUSH(&seam.calls, *call);
    return seam;
}

void seam_deinit(Seam *seam)
{
    VECTOR_FREE(&seam->processes);
    VECTOR_FREE(&seam->calls);
}

static void subtract_process(Process *part, const Process *now, const Process *before)
{
    part->ticks = now->ticks - before->ticks;
    part->gil = (GilFacts){now->gil.kind, now->gil.ticks - before->gil.ticks,
                           now->gil.held_ticks - before->gil.held_ticks, now->gil.counts_handovers,
                           now->gil.handovers - before->gil.handovers};
    part->cpus.periods = now->cpus.periods - before->cpus.periods;
    part->cpus.throttled = now->cpus.throttled - before->cpus.throttled;
    part->cpus.time = now->cpus.time - before->cpus.time;
    part->cpus.idle_time = now->cpus.idle_time - before->cpus.idle_time;
}

Profile *excerpt_since_seam(const Profile *profile, const Seam *seam, uint64_t until)
{
    Window window = timeline_window_of_ticks(&profile->timeline, (TickSpan){seam->tick, until});
    Profile *part = cut_out(profile, &window);
    window_deinit(&window);
    const RunFacts *now = &profile->run, *before = &seam->run;
    part->run.missed_ticks = now->missed_ticks - before->missed_ticks;
    part->run.skipped_ticks = now->skipped_ticks - before->skipped_ticks;
    part->run.lost_records = now->lost_records - before->lost_records;
    part->run.duration = now->duration - before->duration;
    part->run.suspended = now->suspended - before->suspended;
    for (size_t i = 0; i < seam->calls.count; i++)
        part->calls.items[i].calls -= seam->calls.items[i].calls;
    for (ProcessId id = 0; id < part->processes.count; id++) {
        const Process *process = &profile->processes.items[id];
        bool was_there = id < seam->processes.count && seam->processes.items[id].serial == process->serial;
        if (process->pid) /* a group of those that have exited takes in their earlier ticks too */
            subtract_process(&part->processes.items[id], process,
                             was_there ? &seam->processes.items[id] : &(Process){0});
    }
    return part;
}
