/* What each thread did when, as runs of equal samples. README.md has the design.
 *
 * Runs are placed by tick, and a clock turns ticks into time. Times are nanoseconds from the profile's start.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/vector.h"

typedef uint32_t ThreadId, SampleId;

#define TICK_LIMIT (UINT64_C(1) << 40)
#define LONGEST_TIMELINE (SECOND * 3600 * 24 * 365 * 100)
#define HEAVIEST_SAMPLE 1e10
#define LONGEST_RUN ((UINT32_C(1) << 24) - 1)

/* One sample on each of `count` ticks. In the coarse part, `count` samples somewhere in the bucket that
 * starts at `tick`. */
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t tick : 40, count : 24;
    SampleId sample;
} Run;

/* A thread's runs, by their first tick. They overlap where a sample came late, or threads were merged. */
typedef struct {
    VECTOR(Run) runs;
    uint64_t overlap; /* no run ends more ticks than this after a later one starts */
    uint32_t clock;
} Lane;

/* From this tick to the next mark, each tick takes one period. */
typedef struct {
    uint64_t tick;
    int64_t time;
    uint64_t missed; /* ticks, before it */
} TickMark;

/* The ticks of one recording. A merged profile has several. */
typedef struct {
    double period;
    double weight; /* the counts that one sample stands for: 1, unless profiles of two rates were merged */
    VECTOR(TickMark) marks; /* never empty */
    size_t buckets;         /* the coarse part: that many lie between the first marks */
    uint64_t end;           /* one past the last tick */
    VECTOR(uint64_t) gaps;  /* ticks before which nothing was sampled for a good while */
} TickClock;

/* All zeros is none, as in a profile from a file that has only totals. */
typedef struct {
    VECTOR(TickClock) clocks;
    VECTOR(Lane) lanes; /* by ThreadId; the last threads may have none */
    size_t run_count;
    uint64_t changes; /* rises whenever samples are added */

    /* The rest is of a recording. */
    int64_t time_base;    /* what the recorder's clock said at the profile's start */
    uint64_t sealed;      /* a sample of an earlier tick is put at this one */
    uint64_t wanted;      /* the ticks from here on are yet to be saved */
    uint64_t next_wanted; /* what that becomes if the piece in hand can be written */
    uint64_t bucket_width;
    size_t next_coarsening; /* in bytes */
} Timeline;

typedef struct {
    uint64_t from, to;
} TickSpan;

typedef struct {
    int64_t start, end;
} TimeSpan;

/* As the user gives it: 0 is no bound, and a negative time counts from the end. */
typedef struct {
    int64_t since, until;
} TimeRange;

static inline bool range_is_set(TimeRange range)
{
    return range.since || range.until;
}

static inline bool timeline_exists(const Timeline *timeline)
{
    return timeline->clocks.count;
}

static inline uint64_t run_end(Run run)
{
    return (uint64_t)run.tick + run.count;
}

/* The first tick whose order is known exactly. */
static inline uint64_t clock_fine_from(const TickClock *clock)
{
    return clock->marks.items[clock->buckets].tick;
}

/* Building, in timeline.c. */

void timeline_deinit(Timeline *timeline);

/* For a recording: says when a tick came that is not one period after the last, and how many were missed. The
 * first call makes the clock. */
void timeline_mark(Timeline *timeline, double period, uint64_t tick, int64_t time, uint64_t missed);
void clock_add_mark(TickClock *clock, TickMark mark);

/* Makes the lane, on the first clock, if the thread has none. */
Lane *timeline_lane(Timeline *timeline, ThreadId thread);
void timeline_add(Timeline *timeline, ThreadId thread, uint64_t tick, uint64_t count, SampleId sample);

/* Empties one lane into another of the same clock. */
void timeline_move_lane(Timeline *timeline, ThreadId from, ThreadId to);

void timeline_shift(Timeline *timeline, int64_t time);

/* Forgets the runs. The clock goes on from its last tick. */
void timeline_clear(Timeline *timeline);

/* In coarsen.c: keeps a recording's runs near `bytes`, or up to `most_bytes` to spare the wanted ticks.
 * Returns whether it gave up any order. */
bool timeline_bound(Timeline *timeline, size_t bytes, size_t most_bytes);

/* Reading, in timeline_window.c. */

/* The ticks that a range of time comes to. It is widened to whole buckets. */
typedef struct {
    VECTOR(TickSpan) ticks;          /* by clock */
    TimeSpan time;                   /* that they cover; all zeros if there are none */
    double tick_count, missed_count; /* weighted, like a profile's counts */
    int64_t duration;                /* of sampling */
} Window;

TimeSpan timeline_extent(const Timeline *timeline);
TimeSpan timeline_resolve(const Timeline *timeline, TimeRange range); /* as asked: it may be empty */
Window timeline_window(const Timeline *timeline, TimeRange range);
Window timeline_window_of_ticks(const Timeline *timeline, TickSpan ticks); /* of a recording */
void window_deinit(Window *window);

/* Each sample's count in it, for the caller to free. */
uint64_t *timeline_counts(const Timeline *timeline, const Window *window, size_t sample_count);

TimeSpan clock_time_of(const TickClock *clock, TickSpan ticks);
int64_t clock_start_of(const TickClock *clock, uint64_t tick);
TickMark clock_mark_at(const TickClock *clock, uint64_t tick);
uint64_t clock_tick_at(const TickClock *clock, int64_t time);
uint64_t clock_missed_before(const TickClock *clock, uint64_t tick);
uint64_t clock_gap_after(const TickClock *clock, uint64_t tick); /* UINT64_MAX if there is none */

/* Of one of its gaps: whether sampling was off, and not just late. */
bool clock_gap_is_pause(const TickClock *clock, uint64_t gap);

/* Goes through a thread's runs, cut to some ticks and at the clock's gaps. */
typedef struct {
    const TickClock *clock; /* NULL for a thread with no runs */
    const Run *next, *end;
    TickSpan ticks;
    uint64_t resume; /* where the run in hand goes on, after a gap */
} RunCursor;

RunCursor timeline_runs(const Timeline *timeline, ThreadId thread, TickSpan ticks);
RunCursor timeline_runs_in(const Timeline *timeline, ThreadId thread, const Window *window);
bool run_cursor_next(RunCursor *cursor, Run *run);

/* Of a run in the coarse part, that of its whole bucket. */
TimeSpan clock_time_of_run(const TickClock *clock, Run run);
