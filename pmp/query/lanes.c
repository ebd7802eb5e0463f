#include "query/lanes.h"

#include <math.h>

#include "base/alloc.h"
#include "query/causes.h"
#include "query/shape.h"

/* A wait shows if it takes this part of one thread's time in a column. */
enum { NOTABLE_ONE_IN = 4 };

typedef struct {
    double of[SHADE_COUNT];
    double ticks;
} Counts;

static Side *side_of(const Query *query)
{
    return &query->cache->sides[PROFILE_SIDE];
}

bool lanes_can_read(const Query *query)
{
    return side_of(query)->numbering == profile_numbering(query->profile);
}

static Key stamp_of(const Query *query)
{
    const Selection *selection = &query->cache->selection;
    const Filter *filter = &query->cache->filter;
    const char *const patterns[] = {filter->focus.text, filter->ignore.text, filter->module};
    const uint64_t facts[] = {profile_numbering(query->profile),
                              selection->states,
                              selection->cpu,
                              selection->gil,
                              selection->only_object,
                              selection->frames,
                              selection->raw,
                              selection->lines,
                              selection->blame};
    Key stamp = hash_bytes(facts, sizeof facts);
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        stamp = key_extend(stamp, patterns[i] ? hash_text(patterns[i]) : 0);
    VECTOR_FOR_EACH (clock, &query->profile->timeline.clocks)
        stamp = key_extend(key_extend(stamp, clock->marks.items[0].tick), clock_fine_from(clock));
    return stamp;
}

void lanes_prepare(Shades *shades, const Query *query)
{
    Key stamp = stamp_of(query);
    if (stamp != shades->stamp)
        shades->by_sample.count = 0;
    shades->stamp = stamp;
    size_t count = side_of(query)->samples.count;
    while (shades->by_sample.count < count)
        VECTOR_PUSH(&shades->by_sample, SHADE_NONE);
    shades->by_sample.count = count;
}

static bool passes_patterns(Query *query, const SampleKey *key)
{
    const Filter *filter = &query->cache->filter;
    if (!filter->focus.text && !filter->ignore.text && !filter->module)
        return true;
    ItemIds stack = {0};
    bool passes = shape_stack(query, side_of(query), key, &stack);
    VECTOR_FREE(&stack);
    return passes;
}

static Shade judge(Query *query, SampleId id)
{
    const SampleKey *key = profile_sample(query->profile, id, NULL);
    if (!shape_admits_state(query, side_of(query), key) || !passes_patterns(query, key))
        return SHADE_LEFT_OUT;
    if (key->gil != GIL_UNRELATED)
        return key->gil == GIL_HELD ? SHADE_HOLDS_GIL : SHADE_WANTS_GIL;
    if (key->state == STATE_RUNNING)
        return key->cpu == CPU_QUEUED ? SHADE_QUEUED : SHADE_RUNNING;
    if (key->state == STATE_UNKNOWN)
        return SHADE_UNKNOWN;
    if (shape_wait_class(side_of(query), id) == WAIT_IDLE)
        return SHADE_IDLE;
    return key->state == STATE_DISK ? SHADE_DISK : SHADE_BLOCKED;
}

static inline Shade shade_of(Query *query, Shades *shades, SampleId id)
{
    if (id >= shades->by_sample.count)
        return SHADE_NONE;
    uint8_t *shade = &shades->by_sample.items[id];
    if (!*shade)
        *shade = (uint8_t)judge(query, id);
    return *shade;
}

/* A column that is too narrow to have a tick of its own takes the bucket or the tick that it lies in. */
static TickSpan ticks_of(const TickClock *clock, TimeSpan time)
{
    TickSpan ticks = {clock_tick_at(clock, time.start), clock_tick_at(clock, time.end)};
    if (ticks.from < ticks.to || time.end <= clock->marks.items[0].time)
        return ticks;
    if (ticks.from < clock_fine_from(clock)) {
        const TickMark *next = clock->marks.items;
        while (next->tick <= ticks.from)
            next++;
        return (TickSpan){ticks.from, next->tick};
    }
    if (ticks.from == clock_fine_from(clock))
        return (TickSpan){ticks.from, ticks.from + (ticks.from < clock->end)};
    TickSpan before = {ticks.from - 1, ticks.from};
    if (ticks.from < clock->end && clock_gap_after(clock, before.from) != ticks.from)
        return before;
    return time.start < clock_time_of(clock, before).end ? before : ticks;
}

/* Work shows before idleness, however little of it there is: that is what one looks for. */
static Shade choose_shade(const Counts *counts)
{
    const double *of = counts->of;
    double total = 0, running = of[SHADE_RUNNING] + of[SHADE_HOLDS_GIL];
    for (Shade shade = SHADE_RUNNING; shade < SHADE_COUNT; shade++)
        total += of[shade];
    Shade wait = SHADE_QUEUED;
    for (Shade shade = SHADE_QUEUED; shade < SHADE_IDLE; shade++)
        wait = of[shade] > of[wait] ? shade : wait;
    if (total <= 0)
        return SHADE_NONE;
    if (of[wait] > running && of[wait] * NOTABLE_ONE_IN >= fmin(total, counts->ticks))
        return wait;
    if (running * 2 >= total)
        return of[SHADE_HOLDS_GIL] > of[SHADE_RUNNING] ? SHADE_HOLDS_GIL : SHADE_RUNNING;
    if (running > 0)
        return SHADE_PARTLY_RUNNING;
    if (of[SHADE_IDLE] > of[wait])
        return SHADE_IDLE;
    return of[wait] > 0 ? wait : SHADE_LEFT_OUT;
}

/* One pass over the runs, in ticks, since turning each into time would cost a search. */
static void count_runs(Query *query, Shades *shades, ThreadId thread, const TickSpan *spans, int count,
                       Counts *counts)
{
    RunCursor cursor =
        timeline_runs(&query->profile->timeline, thread, (TickSpan){spans[0].from, UINT64_MAX});
    uint64_t fine_from = clock_fine_from(cursor.clock);
    double weight = cursor.clock->weight;
    int first = 0;
    for (const Run *run = cursor.next; run != cursor.end; run++) {
        uint64_t start = run->tick;
        while (spans[first].to <= start)
            if (++first == count)
                return;
        bool is_coarse = start < fine_from;
        uint64_t end = is_coarse ? start + 1 : run_end(*run);
        for (int column = first; column < count && spans[column].from < end; column++) {
            uint64_t from = start > spans[column].from ? start : spans[column].from;
            uint64_t to = end < spans[column].to ? end : spans[column].to;
            if (from < to)
                counts[column].of[shade_of(query, shades, run->sample)] +=
                    weight * (uint32_t)(is_coarse ? run->count : to - from);
        }
    }
}

static const TickClock *clock_of(const Timeline *timeline, ThreadId thread)
{
    return timeline_runs(timeline, thread, (TickSpan){0}).clock;
}

/* The ticks of each column, for the caller to free. */
static TickSpan *divide(const TickClock *clock, Columns columns, Counts *counts)
{
    TickSpan *spans = xcalloc((size_t)columns.count, sizeof *spans);
    for (int i = 0; i < columns.count; i++) {
        int64_t start = (columns.first + i) * columns.step;
        spans[i] = ticks_of(clock, (TimeSpan){start, start + columns.step});
        counts[i].ticks = fmax(counts[i].ticks, (double)(spans[i].to - spans[i].from) * clock->weight);
    }
    return spans;
}

void lanes_paint(Query *query, Shades *shades, const ThreadIds *threads, Columns columns, uint8_t *cells)
{
    const Timeline *timeline = &query->profile->timeline;
    if (columns.count <= 0)
        return;
    Counts *counts = xcalloc((size_t)columns.count, sizeof *counts);
    TickSpan **spans = xcalloc(timeline->clocks.count, sizeof *spans);
    VECTOR_FOR_EACH (thread, threads) {
        const TickClock *clock = clock_of(timeline, *thread);
        if (!clock)
            continue;
        TickSpan **own = &spans[clock - timeline->clocks.items];
        if (!*own)
            *own = divide(clock, columns, counts);
        count_runs(query, shades, *thread, *own, columns.count, counts);
    }
    for (int i = 0; i < columns.count; i++)
        cells[i] = (uint8_t)choose_shade(&counts[i]);
    for (size_t i = 0; i < timeline->clocks.count; i++)
        free(spans[i]);
    free(spans);
    free(counts);
}

static bool shows(Shade column, Shade sample)
{
    return column == sample ||
           (column == SHADE_PARTLY_RUNNING && (sample == SHADE_RUNNING || sample == SHADE_HOLDS_GIL));
}

/* NO_ID if there is none. */
static SampleId most_common(Query *query, Shades *shades, const Map *samples, Shade column)
{
    SampleId best = NO_ID;
    uint64_t most = 0;
    for (size_t i = 0; i < samples->capacity; i++) {
        const MapSlot *slot = &samples->slots[i];
        if (!slot->used || !shows(column, shade_of(query, shades, (SampleId)slot->key)))
            continue;
        if (slot->value > most || (slot->value == most && slot->key < best)) {
            best = (SampleId)slot->key;
            most = slot->value;
        }
    }
    return best;
}

Moment lanes_inspect(Query *query, Shades *shades, const ThreadIds *threads, TimeSpan column, ItemIds *stack)
{
    const Timeline *timeline = &query->profile->timeline;
    Moment moment = {.holder = ""};
    Counts counts = {0};
    Map samples = {0};
    VECTOR_FOR_EACH (clock, &timeline->clocks) {
        TickSpan ticks = ticks_of(clock, column);
        counts.ticks = fmax(counts.ticks, (double)(ticks.to - ticks.from) * clock->weight);
    }
    moment.has_ticks = counts.ticks > 0;
    VECTOR_FOR_EACH (thread, threads) {
        const TickClock *clock = clock_of(timeline, *thread);
        RunCursor cursor = clock ? timeline_runs(timeline, *thread, ticks_of(clock, column)) : (RunCursor){0};
        for (Run run; clock && run_cursor_next(&cursor, &run);) {
            Shade shade = shade_of(query, shades, run.sample);
            if (!shade)
                continue;
            counts.of[shade] += run.count * clock->weight;
            moment.counts[shade] += run.count;
            moment.total += run.count;
            *map_insert(&samples, run.sample) += run.count;
        }
    }
    SampleId id = most_common(query, shades, &samples, choose_shade(&counts));
    map_deinit(&samples);
    stack->count = 0;
    if (id == NO_ID)
        return moment;
    moment.shade = shade_of(query, shades, id);
    moment.key = *profile_sample(query->profile, id, NULL);
    moment.holder = causes_holder_of(query, &moment.key, &moment.is_inferred).label;
    shape_stack(query, side_of(query), &moment.key, stack);
    return moment;
}
