#include "query/triggers.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "query/order.h"
#include "query/shape.h"
#include "query/stalls.h"

#define LOOK_BACK (2 * SECOND) /* for samples that came late */
#define CPU_SPAN SECOND        /* over which use is averaged */
enum { FEWEST_TICKS_FOR_CPU = 10 };

struct TriggerWatch {
    const Profile *profile;
    const Trigger *triggers;
    size_t count;
    Selection selection;
    Query **queries; /* by trigger */
    uint64_t polled_to;
};

/* On this tick, that many more threads count towards one thing. */
typedef struct {
    Key thing;
    uint64_t tick;
    int change;
    SampleId sample;
} Edge;

typedef VECTOR(Edge) Edges;

/* One trigger's look at the latest ticks. */
typedef struct {
    Query *query;
    const TickClock *clock;
    const Trigger *trigger;
    size_t index;
    TickSpan ticks;
    Hits *hits;
} Look;

TriggerWatch *trigger_watch_create(const Profile *profile, const Trigger *triggers, size_t count,
                                   const Selection *selection)
{
    TriggerWatch *watch = xcalloc(1, sizeof *watch);
    *watch = (TriggerWatch){profile,
                            triggers,
                            count,
                            {.tasks = selection->tasks,
                             .thread = selection->thread,
                             .frames = selection->frames,
                             .raw = selection->raw,
                             .lines = selection->lines,
                             .depth = 1},
                            .queries = (Query **)xcalloc(count, sizeof(Query *))};
    for (size_t i = 0; i < count; i++)
        watch->queries[i] = query_create(profile, NULL);
    return watch;
}

void trigger_watch_destroy(TriggerWatch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        query_destroy(watch->queries[i]);
    free((void *)watch->queries);
    free(watch);
}

static char *add_hit(const Look *look, TickSpan ticks, Key subject)
{
    VECTOR_PUSH(look->hits, (Hit){look->index, ticks, .subject = subject});
    return look->hits->items[look->hits->count - 1].what;
}

#define SAY_HIT(look, ticks, subject, ...)                                                                   \
    snprintf(add_hit(look, ticks, subject), sizeof(Hit){0}.what, __VA_ARGS__)

/* A length is known to a tick, so one that just falls short counts. */
static bool is_long_enough(const Look *look, const Stall *stall)
{
    return (double)(stall->time.end - stall->time.start) + look->clock->period / 2 >=
           (double)look->trigger->length;
}

static void find_stalls(const Look *look)
{
    StallRows rows = stalls_list(look->query);
    VECTOR_FOR_EACH (row, &rows) {
        const Stall *stall = &row->stall;
        TickSpan ticks = {clock_tick_at(look->clock, stall->time.start),
                          clock_tick_at(look->clock, stall->time.end)};
        if (is_long_enough(look, stall))
            SAY_HIT(look, ticks, (Key)stall->tid, "thread %d stalled%s%s", stall->tid,
                    *row->function ? " in " : "", row->function);
    }
    VECTOR_FREE(&rows);
}

/* Locks and the GIL are each process's own. A lock that has no address goes by where it is waited for. */
static Key awaited_thing(const Look *look, SampleId id, const SampleKey *key)
{
    WaitClass class = shape_wait_class(&look->query->cache->sides[PROFILE_SIDE], id);
    Key process = look->query->profile->threads.items[key->thread].process;
    if (key->gil == GIL_WAITING)
        return key_extend(process, 0);
    if (class == WAIT_NONE || class == WAIT_IDLE || key->object_kind == OBJECT_TIME ||
        key->object_kind == OBJECT_CONTINUE ||
        (!key->object && class != WAIT_LOCK && key->state != STATE_DISK))
        return 0;
    bool is_shared =
        key->object_kind == OBJECT_FILE_LOCK || key->object_kind == OBJECT_PEER || key->state == STATE_DISK;
    return key_extend(key_extend(is_shared ? NO_ID : process, key->object), key->object ? 0 : key->stack + 1);
}

/* What the sample counts towards; 0 for nothing. */
static Key thing_of(const Look *look, SampleId id)
{
    const SampleKey *key = profile_sample(look->query->profile, id, NULL);
    if (!query_path_of(look->query, id))
        return 0;
    switch (look->trigger->kind) {
    case ON_DEADLOCK:
        return key->deadlock == DEADLOCK_MEMBER;
    case ON_BLOCKED:
        return awaited_thing(look, id, key);
    case ON_CPU:
        return key_uses_cpu(key);
    default:
        return 1;
    }
}

static int compare_edges(const void *left_edge, const void *right_edge)
{
    const Edge *left = left_edge, *right = right_edge;
    return left->thing != right->thing ? ORDER_OF(left->thing, right->thing)
           : left->tick != right->tick ? ORDER_OF(left->tick, right->tick)
                                       : ORDER_OF(left->change, right->change);
}

static Edges list_edges(const Look *look)
{
    const Timeline *timeline = &look->query->profile->timeline;
    Edges edges = {0};
    for (ThreadId thread = 0; thread < timeline->lanes.count; thread++) {
        RunCursor cursor = timeline_runs(timeline, thread, look->ticks);
        for (Run run; run_cursor_next(&cursor, &run);) {
            Key thing = thing_of(look, run.sample);
            if (!thing)
                continue;
            VECTOR_PUSH(&edges, (Edge){thing, run.tick, 1, run.sample});
            VECTOR_PUSH(&edges, (Edge){thing, run_end(run), -1, run.sample});
        }
    }
    if (edges.count)
        qsort(edges.items, edges.count, sizeof *edges.items, compare_edges);
    return edges;
}

static void say_crowd(const Look *look, TickSpan ticks, const Edge *start, int most)
{
    const Profile *profile = look->query->profile;
    const SampleKey *key = profile_sample(profile, start->sample, NULL);
    int32_t tid = profile->threads.items[key->thread].tid;
    if (look->trigger->kind == ON_DEADLOCK)
        SAY_HIT(look, ticks, start->thing, "thread %d was deadlocked", tid);
    else if (look->trigger->kind == ON_FRAME)
        SAY_HIT(look, ticks, start->thing, "%s %d was in such a frame",
                track_noun(profile_is_of_task(profile, key)), tid);
    else
        SAY_HIT(look, ticks, start->thing, "%d thread%s waited for %s", most, most == 1 ? "" : "s",
                key->gil == GIL_WAITING ? "the GIL"
                : key->object           ? profile_string(profile, key->object)
                                        : "one thing");
}

static void find_crowds(const Look *look)
{
    Edges edges = list_edges(look);
    const Edge *start = NULL;
    int threads = 0, most = 0;
    VECTOR_FOR_EACH (edge, &edges) {
        threads += edge->change;
        most = start && most > threads ? most : threads;
        if (!start && threads >= fmax(look->trigger->least, 1)) {
            start = edge;
        } else if (start && threads < fmax(look->trigger->least, 1)) {
            say_crowd(look, (TickSpan){start->tick, edge->tick}, start, most);
            start = NULL;
        }
    }
    VECTOR_FREE(&edges);
}

static uint64_t cpu_span(const TickClock *clock)
{
    return (uint64_t)fmax(round(CPU_SPAN / clock->period), FEWEST_TICKS_FOR_CPU);
}

static void find_busy_times(const Look *look)
{
    uint64_t span = cpu_span(look->clock), count = look->ticks.to - look->ticks.from;
    int64_t *sums =
        xcalloc(count + 2, sizeof *sums); /* changes at first; then the samples before each tick */
    Edges edges = list_edges(look);
    VECTOR_FOR_EACH (edge, &edges)
        sums[edge->tick - look->ticks.from + 1] += edge->change;
    for (int pass = 0; pass < 2; pass++)
        for (uint64_t i = 1; i <= count; i++)
            sums[i] += sums[i - 1];
    TickSpan busy = {0};
    double most = 0;
    for (uint64_t end = span; end <= count + 1; end++) {
        double cpus = end <= count ? (double)(sums[end] - sums[end - span]) / (double)span : 0;
        if (cpus >= look->trigger->least) {
            busy = (TickSpan){busy.to ? busy.from : look->ticks.from + end - span, look->ticks.from + end};
            most = fmax(most, cpus);
        } else if (busy.to) {
            SAY_HIT(look, busy, 0, "CPU use reached %.0f%%", 100 * most);
            busy = (TickSpan){0};
            most = 0;
        }
    }
    VECTOR_FREE(&edges);
    free(sums);
}

static bool may_hit(const Profile *profile, const Look *look, int64_t since)
{
    VECTOR_FOR_EACH (stall, &profile->stalls)
        if (look->trigger->kind == ON_STALL && stall->time.end > since && is_long_enough(look, stall))
            return true;
    return look->trigger->kind == ON_DEADLOCK
               ? profile->deadlocked.count > 0
               : look->trigger->kind >= ON_BLOCKED && look->trigger->kind <= ON_CPU;
}

static void poll_one(TriggerWatch *watch, size_t index, Hits *hits)
{
    const TickClock *clock = watch->profile->timeline.clocks.items;
    const Trigger *trigger = &watch->triggers[index];
    uint64_t back =
        (uint64_t)((trigger->kind == ON_STALL ? LATEST_HIT : LOOK_BACK) / clock->period) + cpu_span(clock);
    uint64_t from =
        watch->polled_to > clock_fine_from(clock) + back ? watch->polled_to - back : clock_fine_from(clock);
    Look look = {watch->queries[index], clock, trigger, index, {from, clock->end}, hits};
    Selection selection = watch->selection;
    selection.focus = trigger->pattern;
    selection.tasks &= trigger->kind == ON_FRAME;
    selection.range.since = clock_time_of(clock, look.ticks).start;
    if (!may_hit(watch->profile, &look, selection.range.since))
        return;
    query_update(look.query, &selection);
    if (trigger->kind == ON_STALL)
        find_stalls(&look);
    else if (trigger->kind == ON_CPU)
        find_busy_times(&look);
    else
        find_crowds(&look);
}

static int compare_hits(const void *left_hit, const void *right_hit)
{
    const Hit *left = left_hit, *right = right_hit;
    return left->ticks.from != right->ticks.from ? ORDER_OF(left->ticks.from, right->ticks.from)
                                                 : ORDER_OF(left->trigger, right->trigger);
}

void trigger_watch_poll(TriggerWatch *watch, Hits *hits)
{
    uint64_t end = watch->profile->timeline.clocks.items[0].end;
    hits->count = 0;
    for (size_t i = 0; i < watch->count && end; i++)
        poll_one(watch, i, hits);
    if (hits->count)
        qsort(hits->items, hits->count, sizeof *hits->items, compare_hits);
    watch->polled_to = end;
}
