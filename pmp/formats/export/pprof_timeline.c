/* Saving the timeline, in columns of small numbers, which compress well. */
#include "base/alloc.h"
#include "formats/export/pprof_writer.h"

enum { ROWS_OF_A_MESSAGE = 1 << 15 }; /* far below the reader's limit on one message */

typedef struct {
    uint64_t ticks[ROWS_OF_A_MESSAGE], times[ROWS_OF_A_MESSAGE], missed[ROWS_OF_A_MESSAGE];
    uint32_t counts[ROWS_OF_A_MESSAGE], samples[ROWS_OF_A_MESSAGE];
} Columns;

static void write_clock(PprofSink *sink, const TickClock *clock, size_t number, Columns *columns)
{
    Pprof__Clock saved = PPROF__CLOCK__INIT;
    saved.period_nanos = clock->period;
    saved.weight = clock->weight;
    saved.buckets = clock->buckets;
    saved.end = clock->end;
    PPROF_SINK_ADD(sink, clock, &saved);
    Pprof__Marks marks = PPROF__MARKS__INIT;
    marks.clock = number;
    marks.tick = columns->ticks;
    marks.time_nanos = columns->times;
    marks.missed = columns->missed;
    TickMark last = {0};
    for (size_t i = 0, row = 0; i < clock->marks.count; last = clock->marks.items[i++]) {
        columns->ticks[row] = clock->marks.items[i].tick - last.tick;
        columns->times[row] = (uint64_t)(clock->marks.items[i].time - last.time);
        columns->missed[row] = clock->marks.items[i].missed - last.missed;
        if (++row < ROWS_OF_A_MESSAGE && i + 1 < clock->marks.count)
            continue;
        marks.n_tick = marks.n_time_nanos = marks.n_missed = row;
        PPROF_SINK_ADD(sink, marks, &marks);
        row = 0;
    }
}

static void write_lane(PprofSink *sink, const Lane *lane, uint64_t thread, const uint32_t *samples,
                       Columns *columns)
{
    Pprof__Runs runs = PPROF__RUNS__INIT;
    runs.thread = thread;
    runs.clock = lane->clock;
    runs.tick = columns->ticks;
    runs.count = columns->counts;
    runs.sample = columns->samples;
    uint64_t last = 0;
    for (size_t i = 0, row = 0; i < lane->runs.count; last = lane->runs.items[i++].tick) {
        columns->ticks[row] = lane->runs.items[i].tick - last;
        columns->counts[row] = lane->runs.items[i].count;
        columns->samples[row] = samples[lane->runs.items[i].sample];
        if (++row < ROWS_OF_A_MESSAGE && i + 1 < lane->runs.count)
            continue;
        runs.n_tick = runs.n_count = runs.n_sample = row;
        PPROF_SINK_ADD(sink, runs, &runs);
        row = 0;
    }
}

void pprof_write_timeline(PprofWriter *writer, const uint64_t *threads, const uint32_t *samples)
{
    const Timeline *timeline = &writer->profile->timeline;
    Columns *columns = xmalloc(sizeof *columns);
    for (size_t i = 0; i < timeline->clocks.count; i++)
        write_clock(&writer->sink, &timeline->clocks.items[i], i, columns);
    for (ThreadId id = 0; id < timeline->lanes.count; id++)
        write_lane(&writer->sink, &timeline->lanes.items[id], threads[id], samples, columns);
    free(columns);
}
