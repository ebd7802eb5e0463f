#include "profile/timeline.h"

#include <math.h>
#include <string.h>

/* A shorter lapse is no reason to doubt that a thread stayed where it was. */
#define SHORTEST_GAP (250 * MILLISECOND)
enum { PERIODS_OF_A_GAP = 5 };

static void free_lanes(Timeline *timeline)
{
    VECTOR_FOR_EACH (lane, &timeline->lanes)
        VECTOR_FREE(&lane->runs);
    VECTOR_FREE(&timeline->lanes);
    timeline->run_count = 0;
}

void timeline_deinit(Timeline *timeline)
{
    free_lanes(timeline);
    VECTOR_FOR_EACH (clock, &timeline->clocks) {
        VECTOR_FREE(&clock->marks);
        VECTOR_FREE(&clock->gaps);
    }
    VECTOR_FREE(&timeline->clocks);
    *timeline = (Timeline){0};
}

void clock_add_mark(TickClock *clock, TickMark mark)
{
    if (clock->marks.count && clock->marks.items[clock->marks.count - 1].tick == mark.tick)
        clock->marks.count--;
    if (clock->marks.count > clock->buckets) {
        TickMark last = clock->marks.items[clock->marks.count - 1];
        double lapse = (double)(mark.time - last.time) - (double)(mark.tick - last.tick) * clock->period;
        if (lapse > fmax(SHORTEST_GAP, PERIODS_OF_A_GAP * clock->period))
            VECTOR_PUSH(&clock->gaps, mark.tick);
    }
    VECTOR_PUSH(&clock->marks, mark);
}

void timeline_mark(Timeline *timeline, double period, uint64_t tick, int64_t time, uint64_t missed)
{
    if (!timeline_exists(timeline))
        VECTOR_PUSH(&timeline->clocks, (TickClock){.period = period, .weight = 1, .end = tick});
    TickClock *clock = timeline->clocks.items;
    TickMark mark = {tick, time - timeline->time_base, missed};
    if (clock->marks.count) {
        /* After a very brief pause, the new slots can start inside the last old one. */
        TickMark last = clock->marks.items[clock->marks.count - 1];
        int64_t earliest = last.time + llround((double)(tick - last.tick) * period);
        mark.time = mark.time > earliest ? mark.time : earliest;
        mark.missed += last.missed;
    }
    clock_add_mark(clock, mark);
}

Lane *timeline_lane(Timeline *timeline, ThreadId thread)
{
    while (timeline->lanes.count <= thread)
        VECTOR_PUSH(&timeline->lanes, (Lane){0});
    return &timeline->lanes.items[thread];
}

static void note_overlap(Lane *lane, uint64_t fine_from, size_t later)
{
    Run earlier = lane->runs.items[later - 1];
    uint64_t start = lane->runs.items[later].tick;
    if (earlier.tick >= fine_from && run_end(earlier) > start + lane->overlap)
        lane->overlap = run_end(earlier) - start;
}

static void add_run(Timeline *timeline, Lane *lane, Run run)
{
    uint64_t fine_from = clock_fine_from(&timeline->clocks.items[lane->clock]);
    size_t at = lane->runs.count;
    Run last = at ? lane->runs.items[at - 1] : (Run){0};
    if (at && last.sample == run.sample && last.tick >= fine_from && run_end(last) == run.tick &&
        (uint32_t)last.count + run.count <= LONGEST_RUN) {
        lane->runs.items[at - 1].count += run.count;
        return;
    }
    VECTOR_PUSH(&lane->runs, run);
    for (; at && lane->runs.items[at - 1].tick > run.tick; at--)
        lane->runs.items[at] = lane->runs.items[at - 1];
    lane->runs.items[at] = run;
    if (at)
        note_overlap(lane, fine_from, at);
    if (at + 1 < lane->runs.count)
        note_overlap(lane, fine_from, at + 1);
    timeline->run_count++;
}

void timeline_add(Timeline *timeline, ThreadId thread, uint64_t tick, uint64_t count, SampleId sample)
{
    Lane *lane = timeline_lane(timeline, thread);
    timeline->changes++;
    tick = tick > timeline->sealed ? tick : timeline->sealed;
    bool is_coarse = tick < clock_fine_from(&timeline->clocks.items[lane->clock]);
    while (count) {
        uint32_t part = count < LONGEST_RUN ? (uint32_t)count : LONGEST_RUN;
        add_run(timeline, lane, (Run){tick, part, sample});
        tick += is_coarse ? 0 : part;
        count -= part;
    }
}

void timeline_move_lane(Timeline *timeline, ThreadId from, ThreadId to)
{
    timeline_lane(timeline, from > to ? from : to);
    Lane *source = &timeline->lanes.items[from], *lane = &timeline->lanes.items[to];
    if (!source->runs.count)
        return;
    size_t old = lane->runs.count, left = source->runs.count;
    lane->runs.count += left;
    VECTOR_RESERVE(&lane->runs, lane->runs.count);
    Run *runs = lane->runs.items;
    for (size_t at = lane->runs.count; left;)
        runs[--at] = old && runs[old - 1].tick > source->runs.items[left - 1].tick
                         ? runs[--old]
                         : source->runs.items[--left];
    for (size_t at = old ? old : 1; at < lane->runs.count; at++)
        note_overlap(lane, clock_fine_from(&timeline->clocks.items[lane->clock]), at);
    VECTOR_FREE(&source->runs);
    source->overlap = 0;
}

void timeline_shift(Timeline *timeline, int64_t time)
{
    VECTOR_FOR_EACH (clock, &timeline->clocks)
        VECTOR_FOR_EACH (mark, &clock->marks)
            mark->time += time;
    timeline->time_base -= time;
}

void timeline_clear(Timeline *timeline)
{
    free_lanes(timeline);
    VECTOR_FOR_EACH (clock, &timeline->clocks) {
        TickMark mark = {clock->end, clock_start_of(clock, clock->end), 0};
        clock->marks.count = clock->gaps.count = clock->buckets = 0;
        clock_add_mark(clock, mark);
        timeline->sealed = clock->end;
    }
    timeline->bucket_width = timeline->next_coarsening = 0;
}
