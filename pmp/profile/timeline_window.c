/* Reading a timeline: from times to ticks and back, and the runs between two ticks. */
#include <math.h>

#include "base/alloc.h"
#include "profile/timeline.h"

/* The last mark at or before the tick; else the first. */
static size_t mark_of_tick(const TickClock *clock, uint64_t tick)
{
    size_t low = 0, high = clock->marks.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(clock->marks.items[middle].tick <= tick ? &low : &high) = middle;
    }
    return low;
}

static size_t mark_of_time(const TickClock *clock, int64_t time)
{
    size_t low = 0, high = clock->marks.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(clock->marks.items[middle].time <= time ? &low : &high) = middle;
    }
    return low;
}

static int64_t time_from_mark(const TickClock *clock, size_t index, uint64_t tick)
{
    const TickMark *mark = &clock->marks.items[index];
    return mark->time + llround(((double)tick - (double)mark->tick) * clock->period);
}

int64_t clock_start_of(const TickClock *clock, uint64_t tick)
{
    return time_from_mark(clock, mark_of_tick(clock, tick), tick);
}

TickMark clock_mark_at(const TickClock *clock, uint64_t tick)
{
    return (TickMark){tick, clock_start_of(clock, tick), clock_missed_before(clock, tick)};
}

TimeSpan clock_time_of(const TickClock *clock, TickSpan ticks)
{
    size_t first = mark_of_tick(clock, ticks.from);
    size_t last = ticks.to > ticks.from ? mark_of_tick(clock, ticks.to - 1) : first;
    return (TimeSpan){time_from_mark(clock, first, ticks.from), last < clock->buckets && ticks.to > ticks.from
                                                                    ? clock->marks.items[last + 1].time
                                                                    : time_from_mark(clock, last, ticks.to)};
}

TimeSpan clock_time_of_run(const TickClock *clock, Run run)
{
    return clock_time_of(
        clock,
        (TickSpan){run.tick, run.tick < clock_fine_from(clock) ? run.tick + UINT64_C(1) : run_end(run)});
}

uint64_t clock_missed_before(const TickClock *clock, uint64_t tick)
{
    return clock->marks.items[mark_of_tick(clock, tick)].missed;
}

/* The first tick whose middle is not before that time; in the coarse part, the first of its bucket. */
uint64_t clock_tick_at(const TickClock *clock, int64_t time)
{
    size_t index = mark_of_time(clock, time);
    const TickMark *mark = &clock->marks.items[index];
    if (index < clock->buckets || time <= mark->time)
        return mark->tick;
    uint64_t most = (index + 1 < clock->marks.count ? mark[1].tick : clock->end) - mark->tick;
    return mark->tick + (uint64_t)fmin(round((double)(time - mark->time) / clock->period), (double)most);
}

static uint64_t end_tick_at(const TickClock *clock, int64_t time)
{
    size_t index = mark_of_time(clock, time);
    return index < clock->buckets && time > clock->marks.items[index].time
               ? clock->marks.items[index + 1].tick
               : clock_tick_at(clock, time);
}

static void widen(TimeSpan *whole, TimeSpan part, bool is_first)
{
    whole->start = is_first || part.start < whole->start ? part.start : whole->start;
    whole->end = is_first || part.end > whole->end ? part.end : whole->end;
}

TimeSpan timeline_extent(const Timeline *timeline)
{
    TimeSpan extent = {0};
    VECTOR_FOR_EACH (clock, &timeline->clocks)
        widen(&extent, clock_time_of(clock, (TickSpan){clock->marks.items[0].tick, clock->end}),
              clock == timeline->clocks.items);
    return extent;
}

TimeSpan timeline_resolve(const Timeline *timeline, TimeRange range)
{
    int64_t end = timeline_extent(timeline).end;
    return (TimeSpan){range.since < 0 ? end + range.since : range.since,
                      range.until <= 0 ? end + range.until : range.until};
}

static void add_ticks(Window *window, const TickClock *clock, TickSpan ticks)
{
    VECTOR_PUSH(&window->ticks, ticks);
    ticks.from = ticks.from > clock->marks.items[0].tick ? ticks.from : clock->marks.items[0].tick;
    ticks.to = ticks.to < clock->end ? ticks.to : clock->end;
    if (ticks.from >= ticks.to)
        return;
    double count = (double)(ticks.to - ticks.from);
    double missed = (double)(clock_missed_before(clock, ticks.to) - clock_missed_before(clock, ticks.from));
    widen(&window->time, clock_time_of(clock, ticks), window->tick_count == 0);
    window->tick_count += count * clock->weight;
    window->missed_count += clock->weight == 1 ? missed : 0; /* a weight makes up for them */
    window->duration = llround(fmin((double)window->duration + (count + missed) * clock->period, 0x1p62));
}

Window timeline_window(const Timeline *timeline, TimeRange range)
{
    Window window = {0};
    TimeSpan time = timeline_resolve(timeline, range);
    VECTOR_FOR_EACH (clock, &timeline->clocks) {
        TickSpan ticks = {clock_tick_at(clock, time.start), end_tick_at(clock, time.end)};
        if (time.start >= time.end || ticks.from >= ticks.to)
            ticks = (TickSpan){0};
        else if (ticks.to == clock->end) /* the kernel can sample a thread just after the last tick */
            ticks.to = UINT64_MAX;
        add_ticks(&window, clock, ticks);
    }
    return window;
}

Window timeline_window_of_ticks(const Timeline *timeline, TickSpan ticks)
{
    Window window = {0};
    const TickClock *clock = timeline->clocks.items;
    if (ticks.from < clock_fine_from(clock))
        ticks.from = clock->marks.items[mark_of_tick(clock, ticks.from)].tick;
    if (ticks.to && ticks.to < clock_fine_from(clock))
        ticks.to = clock->marks.items[mark_of_tick(clock, ticks.to - 1) + 1].tick;
    add_ticks(&window, clock, ticks);
    return window;
}

void window_deinit(Window *window)
{
    VECTOR_FREE(&window->ticks);
}

RunCursor timeline_runs(const Timeline *timeline, ThreadId thread, TickSpan ticks)
{
    const Lane *lane = thread < timeline->lanes.count ? &timeline->lanes.items[thread] : NULL;
    if (!lane || !lane->runs.count)
        return (RunCursor){0};
    size_t low = 0, high = lane->runs.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(lane->runs.items[middle].tick + lane->overlap < ticks.from ? &low : &high) = middle;
    }
    return (RunCursor){&timeline->clocks.items[lane->clock], lane->runs.items + low,
                       lane->runs.items + lane->runs.count, ticks, 0};
}

RunCursor timeline_runs_in(const Timeline *timeline, ThreadId thread, const Window *window)
{
    return thread < timeline->lanes.count
               ? timeline_runs(timeline, thread, window->ticks.items[timeline->lanes.items[thread].clock])
               : (RunCursor){0};
}

uint64_t clock_gap_after(const TickClock *clock, uint64_t tick)
{
    size_t low = 0, high = clock->gaps.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (clock->gaps.items[middle] <= tick)
            low = middle + 1;
        else
            high = middle;
    }
    return low < clock->gaps.count ? clock->gaps.items[low] : UINT64_MAX;
}

bool clock_gap_is_pause(const TickClock *clock, uint64_t gap)
{
    TimeSpan around = clock_time_of(clock, (TickSpan){gap - 1, gap + 1});
    uint64_t missed = clock_missed_before(clock, gap) - clock_missed_before(clock, gap - 1);
    return 2 * (double)missed * clock->period < (double)(around.end - around.start);
}

bool run_cursor_next(RunCursor *cursor, Run *run)
{
    for (; cursor->next != cursor->end && cursor->next->tick < cursor->ticks.to; cursor->next++) {
        *run = *cursor->next;
        if (run->tick < clock_fine_from(cursor->clock)) {
            if (run->tick < cursor->ticks.from)
                continue;
            cursor->next++;
            return true;
        }
        uint64_t from = cursor->resume                   ? cursor->resume
                        : run->tick > cursor->ticks.from ? run->tick
                                                         : cursor->ticks.from;
        uint64_t to = run_end(*run) < cursor->ticks.to ? run_end(*run) : cursor->ticks.to;
        if (from >= to)
            continue;
        uint64_t gap = to - from > 1 ? clock_gap_after(cursor->clock, from) : UINT64_MAX;
        cursor->resume = gap < to ? gap : 0;
        cursor->next += gap >= to;
        *run = (Run){from, (gap < to ? gap : to) - from, run->sample};
        return true;
    }
    return false;
}

uint64_t *timeline_counts(const Timeline *timeline, const Window *window, size_t sample_count)
{
    uint64_t *counts = xcalloc(sample_count, sizeof *counts);
    for (ThreadId thread = 0; thread < timeline->lanes.count; thread++) {
        RunCursor cursor = timeline_runs_in(timeline, thread, window);
        double carry = 0; /* so that a sum of many small weighted counts stays right */
        for (Run run; run_cursor_next(&cursor, &run);) {
            double exact = run.count * cursor.clock->weight + carry;
            uint64_t count = (uint64_t)(exact + 0.5);
            carry = exact - (double)count;
            counts[run.sample] += count;
        }
    }
    return counts;
}
