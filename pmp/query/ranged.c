#include "query/ranged.h"

#include <math.h>

#include "base/alloc.h"
#include "query/shape.h"
#include "query/share.h"

bool ranged_ends_early(const Query *query)
{
    return query_has_range(query) && query->cache->selection.range.until;
}

/* From a thread's first sample in the range to its last. */
typedef struct {
    const TickClock *clock; /* NULL if it has none */
    TickSpan ticks;
    SampleId last;
} Life;

static Life life_of(const Query *query, ThreadId thread)
{
    const Timeline *timeline = &query->profile->timeline;
    RunCursor cursor = timeline_runs_in(timeline, thread, &query->window);
    Run run;
    if (!run_cursor_next(&cursor, &run))
        return (Life){0};
    Life life = {cursor.clock, {run.tick, run_end(run)}, run.sample};
    /* The runs in between may be millions. */
    const Run *late = timeline_runs(timeline, thread, (TickSpan){cursor.ticks.to, UINT64_MAX}).next;
    cursor.next = late > cursor.next ? late : cursor.next;
    cursor.resume = 0;
    while (run_cursor_next(&cursor, &run)) {
        life.ticks.to = run_end(run) > life.ticks.to ? run_end(run) : life.ticks.to;
        life.last = run.sample;
    }
    uint64_t end = cursor.ticks.to < cursor.clock->end ? cursor.ticks.to : cursor.clock->end;
    life.ticks.to = life.ticks.to < end ? life.ticks.to : end;
    return life;
}

typedef struct {
    Life life;
    uint64_t held, waiting;
} GilUse;

/* By ProcessId, for the caller to free. */
static GilUse *count_gil_uses(const Query *query)
{
    const Profile *profile = query->profile;
    const Side *side = &query->cache->sides[PROFILE_SIDE];
    GilUse *uses = xcalloc(profile->processes.count, sizeof *uses);
    for (ThreadId id = 0; id < profile->threads.count; id++) {
        Life life = life_of(query, id);
        if (!life.clock)
            continue;
        Life *all = &uses[profile->threads.items[id].process].life;
        if (!all->clock)
            *all = life;
        all->ticks.from = life.ticks.from < all->ticks.from ? life.ticks.from : all->ticks.from;
        all->ticks.to = life.ticks.to > all->ticks.to ? life.ticks.to : all->ticks.to;
    }
    for (SampleId id = 0; id < side->samples.count; id++) {
        uint64_t count = side->samples.items[id].offered;
        const SampleKey *key = count ? profile_sample(profile, id, NULL) : NULL;
        if (!key || key->gil == GIL_UNRELATED)
            continue;
        GilUse *use = &uses[profile->threads.items[key->thread].process];
        *(key->gil == GIL_HELD ? &use->held : &use->waiting) += count;
    }
    return uses;
}

GilSummary ranged_gil(const Query *query, uint64_t only_process)
{
    const Profile *profile = query->profile;
    GilSummary summary = {.handovers_per_second = -1};
    GilUse *uses = count_gil_uses(query);
    VECTOR_FOR_EACH (process, &profile->processes) {
        const GilUse *use = &uses[process - profile->processes.items];
        TickSpan life = use->life.ticks;
        if (only_process && process->serial != only_process)
            continue;
        if (process->gil.kind > summary.kind)
            summary.kind = process->gil.kind;
        if (process->gil.kind != GIL_PRESENT || life.to <= life.from)
            continue;
        uint64_t ticks = (uint64_t)fmin((double)(life.to - life.from) * use->life.clock->weight,
                                        (double)process->gil.ticks);
        summary.processes += ticks > 0;
        summary.ticks += ticks;
        summary.held_ticks += use->held < ticks ? use->held : ticks;
        summary.waiting_samples += use->waiting;
    }
    free(uses);
    if (!summary.ticks)
        return summary;
    summary.held = share_percent(summary.held_ticks, summary.ticks);
    summary.margin = share_margin(summary.held_ticks, summary.ticks);
    summary.waiters = (double)summary.waiting_samples / (double)summary.ticks;
    return summary;
}

size_t ranged_thread_count(const Query *query, bool *maybe_more)
{
    const Profile *profile = query->profile;
    Map seen = {0};
    *maybe_more = false;
    for (ThreadId id = 0; id < profile->threads.count; id++) {
        const Thread *thread = &profile->threads.items[id];
        if (thread->is_task != query_is_of_tasks(query) || !life_of(query, id).clock)
            continue;
        *maybe_more |= !thread->tid;
        if (thread->tid) /* an exec, or another merged piece, makes a new entry for the same thread */
            map_insert(&seen, key_extend(profile->processes.items[thread->process].birth, (Key)thread->tid));
    }
    size_t count = seen.count;
    map_deinit(&seen);
    return count;
}

bool ranged_last_stack(Query *query, ThreadId thread, ItemIds *stack)
{
    Life life = life_of(query, thread);
    stack->count = 0;
    if (life.clock)
        shape_stack(query, &query->cache->sides[PROFILE_SIDE],
                    profile_sample(query->profile, life.last, NULL), stack);
    return life.clock != NULL;
}
