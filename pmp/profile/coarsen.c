/* Bounds a recording's timeline. Its oldest ticks are put in buckets, in which only each sample's count is
 * kept.
 */
#include <string.h>

#include "base/hash.h"
#include "profile/timeline.h"

enum { MOST_BUCKETS = 256, COARSE_ONE_IN = 4 /* of the memory */ };

typedef VECTOR(TickMark) Marks;

static size_t memory_of(const Timeline *timeline)
{
    return timeline->run_count * sizeof(Run) + timeline->clocks.items[0].marks.count * sizeof(TickMark);
}

/* The bounds of the buckets up to `end`. An old bucket is never divided, and none reaches across the first
 * wanted tick, so that no sample moves into a piece that is already saved. */
static Marks choose_bounds(const Timeline *timeline, uint64_t end)
{
    const TickClock *clock = timeline->clocks.items;
    Marks bounds = {0};
    for (size_t i = 0; i <= clock->buckets; i++) {
        TickMark mark = clock->marks.items[i];
        if (!i || mark.tick - bounds.items[bounds.count - 1].tick >= timeline->bucket_width ||
            mark.tick == timeline->wanted || mark.tick == timeline->next_wanted || mark.tick == end)
            VECTOR_PUSH(&bounds, mark);
    }
    for (uint64_t tick = bounds.items[bounds.count - 1].tick; tick < end;) {
        uint64_t next = tick + timeline->bucket_width;
        next = tick < timeline->wanted && timeline->wanted < next ? timeline->wanted : next;
        next = tick < timeline->next_wanted && timeline->next_wanted < next ? timeline->next_wanted : next;
        next = next < clock_fine_from(clock) ? clock_fine_from(clock) : next;
        tick = next < end ? next : end;
        VECTOR_PUSH(&bounds, clock_mark_at(clock, tick));
    }
    return bounds;
}

static void add_to_bucket(Lane *lane, Map *places, Run run)
{
    uint64_t *place = map_insert(places, run.sample);
    Run *same = *place && *place <= lane->runs.count ? &lane->runs.items[*place - 1] : NULL;
    if (same && same->tick == run.tick && same->sample == run.sample &&
        (uint32_t)same->count + run.count <= LONGEST_RUN) {
        same->count += run.count;
        return;
    }
    VECTOR_PUSH(&lane->runs, run);
    *place = lane->runs.count;
}

/* Returns how many of its runs are coarse. */
static size_t coarsen_lane(Timeline *timeline, ThreadId thread, const Marks *bounds)
{
    Lane *lane = &timeline->lanes.items[thread], fresh = {.overlap = lane->overlap};
    Map places = {0};
    Run run;
    for (size_t i = 0; i + 1 < bounds->count; i++) {
        TickSpan bucket = {bounds->items[i].tick, bounds->items[i + 1].tick};
        for (RunCursor cursor = timeline_runs(timeline, thread, bucket); run_cursor_next(&cursor, &run);)
            add_to_bucket(&fresh, &places, (Run){bucket.from, run.count, run.sample});
    }
    size_t coarse = fresh.runs.count;
    uint64_t end = bounds->items[bounds->count - 1].tick, fine_from = clock_fine_from(timeline->clocks.items);
    VECTOR_FOR_EACH (old, &lane->runs) {
        if (old->tick >= end)
            VECTOR_PUSH(&fresh.runs, *old);
        else if (old->tick >= fine_from && run_end(*old) > end)
            VECTOR_PUSH(&fresh.runs, (Run){end, run_end(*old) - end, old->sample});
    }
    timeline->run_count += fresh.runs.count - lane->runs.count;
    VECTOR_FREE(&lane->runs);
    *lane = fresh;
    map_deinit(&places);
    return coarse;
}

static void replace_marks(TickClock *clock, const Marks *bounds)
{
    Marks old = {clock->marks.items, clock->marks.count, clock->marks.capacity};
    memset(&clock->marks, 0, sizeof clock->marks);
    clock->buckets = bounds->count - 1;
    clock->gaps.count = 0;
    VECTOR_FOR_EACH (mark, bounds)
        clock_add_mark(clock, *mark);
    VECTOR_FOR_EACH (mark, &old)
        if (mark->tick > bounds->items[clock->buckets].tick)
            clock_add_mark(clock, *mark);
    VECTOR_FREE(&old);
}

static void coarsen_up_to(Timeline *timeline, uint64_t end, size_t coarse_bytes)
{
    TickClock *clock = timeline->clocks.items;
    uint64_t ticks = end - clock->marks.items[0].tick;
    size_t most_runs = coarse_bytes / sizeof(Run), buckets = most_runs / (timeline->lanes.count + 1) + 1;
    buckets = buckets < MOST_BUCKETS ? buckets : MOST_BUCKETS;
    while (timeline->bucket_width * buckets < ticks)
        timeline->bucket_width = 2 * timeline->bucket_width + 1;
    for (;; timeline->bucket_width *= 4) {
        Marks bounds = choose_bounds(timeline, end);
        size_t runs = 0;
        for (ThreadId thread = 0; thread < timeline->lanes.count; thread++)
            runs += coarsen_lane(timeline, thread, &bounds);
        replace_marks(clock, &bounds);
        VECTOR_FREE(&bounds);
        if (runs <= most_runs || timeline->bucket_width >= ticks)
            break;
    }
    timeline->sealed = timeline->sealed > end ? timeline->sealed : end;
}

bool timeline_bound(Timeline *timeline, size_t bytes, size_t most_bytes)
{
    if (!timeline_exists(timeline) || memory_of(timeline) <= bytes ||
        memory_of(timeline) <= timeline->next_coarsening)
        return false;
    const TickClock *clock = timeline->clocks.items;
    uint64_t fine_from = clock_fine_from(clock), end = fine_from + (clock->end - fine_from) / 2;
    if (end > timeline->wanted && memory_of(timeline) > most_bytes)
        bytes = most_bytes;
    else if (end > timeline->wanted)
        end = timeline->wanted;
    if (end > fine_from)
        coarsen_up_to(timeline, end, bytes / COARSE_ONE_IN);
    /* Even one bucket has a run for each distinct sample, so the limit cannot always be met. */
    timeline->next_coarsening = memory_of(timeline) + bytes / COARSE_ONE_IN;
    return end > fine_from;
}
