#include "stall/watch.h"

#include <math.h>

#include "base/alloc.h"
#include "stall/culprit.h"
#include "stall/verdict.h"

/* A verdict stands once it is this old, in time or in the thread's runs. As many runs again are its context.
 */
#define TIME_TO_SETTLE (30 * SECOND)
enum { RUNS_TO_SETTLE = 2048, RUNS_OF_A_GLANCE = 100 };

#define LEAST_SAMPLED 0.7 /* of the ticks of the shortest stall; the rest may be missed */

/* A stall that went on when it was last seen. Once it is settled it can only grow. */
typedef struct {
    int64_t start;
    TickSpan ticks; /* all zeros for none */
    uint64_t path_hash;
    uint32_t depth;
    bool follows_gap;
} OpenStall;

/* What is known of one thread. All positions are ticks. */
typedef struct {
    uint64_t serial;
    uint64_t samples, wakeups;
    uint64_t home;          /* a place, or 0 */
    uint64_t walked_to;     /* its runs before this are in the counts here */
    uint64_t away;          /* samples since it was at home */
    uint64_t suspect_until; /* the end of its last long absence that may hold a stall */
    uint64_t settled;       /* stalls that start before this stand */
    int64_t stalled_until;  /* the end of its last stall, as a time */
    OpenStall open;
} ThreadWatch;

struct StallWatch {
    Profile *profile;
    CallPaths paths;
    History history;
    StayRules rules;
    int64_t shortest;
    VECTOR(ThreadWatch) threads; /* by ThreadId */
};

StallWatch *stall_watch_create(Profile *profile, int64_t shortest)
{
    StallWatch *watch = xcalloc(1, sizeof *watch);
    watch->profile = profile;
    watch->paths.profile = profile;
    double period = profile->timeline.clocks.items[0].period;
    shortest = shortest && shortest < SHORTEST_STALL ? shortest : SHORTEST_STALL;
    watch->shortest = shortest - (int64_t)(period / 2);
    watch->rules =
        (StayRules){(uint64_t)fmax(round(LEAST_SAMPLED * (double)shortest / period), FEWEST_TICKS_OF_A_STALL),
                    .frequency = SECOND / period};
    return watch;
}

void stall_watch_destroy(StallWatch *watch)
{
    call_paths_deinit(&watch->paths);
    VECTOR_FREE(&watch->history.steps);
    VECTOR_FREE(&watch->threads);
    free(watch);
}

static ThreadWatch *watch_of(StallWatch *watch, ThreadId id)
{
    while (watch->threads.count <= id)
        VECTOR_PUSH(&watch->threads, (ThreadWatch){0});
    ThreadWatch *thread = &watch->threads.items[id];
    if (thread->serial != watch->profile->threads.items[id].serial)
        *thread = (ThreadWatch){.serial = watch->profile->threads.items[id].serial};
    return thread;
}

void stall_watch_note_wakeup(StallWatch *watch, ThreadId thread)
{
    SampleId latest = watch->profile->threads.items[thread].latest;
    if (latest != NO_ID && call_paths_facts(&watch->paths, latest).signs & (SIGN_IDLE | SIGN_TIMER))
        watch_of(watch, thread)->wakeups++;
}

/* A quick pass over the new runs. Returns whether they have a long absence. */
static bool walk_on(StallWatch *watch, ThreadWatch *thread, ThreadId id)
{
    uint64_t from = thread->walked_to;
    bool shows_loop = thread->home, was_long_away = false;
    RunCursor cursor = timeline_runs(&watch->profile->timeline, id, (TickSpan){from, UINT64_MAX});
    for (Run run; run_cursor_next(&cursor, &run);) {
        shows_loop |=
            call_paths_facts(&watch->paths, run.sample).signs & (SIGN_IDLE | SIGN_TIMER | SIGN_IN_LOOP);
        thread->samples += run.count;
        thread->walked_to = run_end(run) > thread->walked_to ? run_end(run) : thread->walked_to;
        thread->away = history_is_at(&watch->paths, run.sample, thread->home) ? 0 : thread->away + run.count;
        was_long_away |= thread->away >= watch->rules.shortest;
    }
    return shows_loop && was_long_away;
}

static void extend_open_stall(StallWatch *watch, ThreadWatch *thread, ThreadId id)
{
    OpenStall *open = &thread->open;
    const TickClock *clock = watch->profile->timeline.clocks.items;
    RunCursor cursor = timeline_runs(&watch->profile->timeline, id, (TickSpan){open->ticks.to, UINT64_MAX});
    uint64_t gap = clock_gap_after(clock, open->ticks.to - 1);
    while (gap != UINT64_MAX && !clock_gap_is_pause(clock, gap))
        gap = clock_gap_after(clock, gap);
    bool has_ended = false, is_cut = false;
    call_paths_begin_search(&watch->paths);
    for (Run run; !has_ended && !is_cut && run_cursor_next(&cursor, &run);) {
        NodeId node =
            call_paths_ancestor(&watch->paths, call_paths_node(&watch->paths, run.sample), open->depth);
        is_cut = run.tick >= gap;
        has_ended = !is_cut && (history_is_at(&watch->paths, run.sample, thread->home) ||
                                (watch->paths.nodes.items[node].hash != open->path_hash &&
                                 !(call_paths_facts(&watch->paths, run.sample).signs & SIGN_VAGUE)));
        if (!has_ended && !is_cut && run_end(run) > open->ticks.to)
            open->ticks.to = run_end(run);
    }
    thread->stalled_until = clock_time_of(clock, (TickSpan){open->ticks.to - 1, open->ticks.to}).end;
    VECTOR_FOR_EACH (stall, &watch->profile->stalls)
        if (stall->key.thread == id && stall->time.start == open->start) {
            stall->time.end = thread->stalled_until;
            stall->partial = !has_ended || open->follows_gap;
        }
    thread->settled = open->ticks.to > thread->settled ? open->ticks.to : thread->settled;
    if (has_ended || is_cut)
        *open = (OpenStall){0};
}

/* Returns the end of the last that stands. */
static int64_t withdraw_unsettled(Profile *profile, ThreadId id, int64_t settled)
{
    size_t kept = 0;
    int64_t end = settled;
    VECTOR_FOR_EACH (stall, &profile->stalls) {
        bool is_its = stall->key.thread == id;
        if (is_its && stall->time.start >= settled)
            continue;
        end = is_its && stall->time.end > end ? stall->time.end : end;
        profile->stalls.items[kept++] = *stall;
    }
    profile->stalls.count = kept;
    return end;
}

static void add_stall(StallWatch *watch, ThreadWatch *thread, ThreadId id, const Stay *stay, int64_t earliest)
{
    const History *history = &watch->history;
    const Step *steps = history->steps.items;
    TickSpan ticks = {steps[stay->first].run.tick, run_end(steps[stay->end - 1].run)};
    Stall stall = {.time = clock_time_of(watch->profile->timeline.clocks.items, ticks),
                   .tid = watch->profile->threads.items[id].tid,
                   .partial = steps[stay->first].follows_gap || stay->end == history->steps.count ||
                              steps[stay->end].follows_gap};
    if (stall.time.start < earliest || stall.time.end - stall.time.start < watch->shortest)
        return;
    culprit_find(history, &watch->paths, stay, &stall);
    profile_add_stall(watch->profile, &stall);
    thread->stalled_until = stall.time.end;
    if (stay->end == history->steps.count)
        thread->open = (OpenStall){stall.time.start, ticks, watch->paths.nodes.items[stay->node].hash,
                                   stay->depth, steps[stay->first].follows_gap};
}

/* The tick that lies that many runs before another, or else the first that is fine. */
static uint64_t tick_runs_before(const Timeline *timeline, ThreadId id, uint64_t tick, size_t runs)
{
    const Run *first = timeline->lanes.items[id].runs.items;
    size_t index = (size_t)(timeline_runs(timeline, id, (TickSpan){tick, UINT64_MAX}).next - first);
    uint64_t found = first[index > runs ? index - runs : 0].tick,
             fine_from = clock_fine_from(timeline->clocks.items);
    return found > fine_from ? found : fine_from;
}

static double wakeups_of(const ThreadWatch *thread)
{
    return (double)thread->wakeups / (double)thread->samples;
}

/* A busy loop has long absences all the time. A glance at the new runs clears most, for far less than a
 * search. */
static bool is_cleared_at_a_glance(StallWatch *watch, const ThreadWatch *thread, ThreadId id,
                                   uint64_t new_from)
{
    uint64_t from = tick_runs_before(&watch->profile->timeline, id, new_from, RUNS_OF_A_GLANCE);
    return history_read(&watch->history, &watch->paths, id, from, wakeups_of(thread)) &&
           watch->history.home.place == thread->home &&
           !stays_have_suspect(&watch->history, &watch->paths, watch->rules, new_from);
}

static void search(StallWatch *watch, ThreadWatch *thread, ThreadId id)
{
    const Timeline *timeline = &watch->profile->timeline;
    int64_t earliest = clock_start_of(timeline->clocks.items, thread->settled);
    if (thread->stalled_until > earliest)
        earliest = withdraw_unsettled(watch->profile, id, earliest);
    thread->open = (OpenStall){0};
    StayRules rules = watch->rules;
    rules.wakeups = wakeups_of(thread);
    bool has_loop =
        history_read(&watch->history, &watch->paths, id,
                     tick_runs_before(timeline, id, thread->settled, RUNS_TO_SETTLE), rules.wakeups);
    thread->home = watch->history.home.place;
    Stays stalls = has_loop ? verdict_find_stalls(&watch->history, &watch->paths, rules) : (Stays){0};
    VECTOR_FOR_EACH (stay, &stalls)
        add_stall(watch, thread, id, stay, earliest);
    if (!stalls.count && watch->history.home_samples == watch->history.samples)
        thread->suspect_until = thread->away = 0;
    VECTOR_FREE(&stalls);
}

static void update_thread(StallWatch *watch, ThreadId id)
{
    const Timeline *timeline = &watch->profile->timeline;
    const Lane *lane = &timeline->lanes.items[id];
    ThreadWatch *thread = watch_of(watch, id);
    if (run_end(lane->runs.items[lane->runs.count - 1]) <= thread->walked_to)
        return;
    if (thread->settled < clock_fine_from(timeline->clocks.items))
        thread->settled = clock_fine_from(timeline->clocks.items);
    uint64_t new_from = thread->walked_to;
    bool was_long_away = walk_on(watch, thread, id);
    if (thread->open.ticks.to && thread->open.ticks.from < thread->settled) {
        extend_open_stall(watch, thread, id);
        if (thread->open.ticks.to)
            return;
    }
    if (was_long_away && !is_cleared_at_a_glance(watch, thread, id, new_from))
        thread->suspect_until = thread->walked_to;
    if (thread->suspect_until > thread->settled)
        search(watch, thread, id);
    uint64_t age = (uint64_t)(watch->rules.frequency * TIME_TO_SETTLE / SECOND) + 4 * watch->rules.shortest;
    uint64_t by_time = thread->walked_to > age ? thread->walked_to - age : 0;
    uint64_t by_runs = tick_runs_before(timeline, id, thread->walked_to, RUNS_TO_SETTLE);
    uint64_t settled = by_time > by_runs ? by_time : by_runs;
    thread->settled = settled > thread->settled ? settled : thread->settled;
}

void stall_watch_update(StallWatch *watch)
{
    const Profile *profile = watch->profile;
    for (ThreadId id = 0; id < profile->timeline.lanes.count; id++)
        if (profile->timeline.lanes.items[id].runs.count > 1 && profile->threads.items[id].tid &&
            !profile->threads.items[id].is_task)
            update_thread(watch, id);
}
