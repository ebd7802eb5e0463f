#include "formats/load/pprof_timeline.h"

#include "base/alloc.h"
#include "formats/load/pprof_reader.h"

enum { MOST_CLOCKS = 100000, MOST_RUNS = 100000000 };

typedef struct {
    PprofFile *file;
    Timeline *timeline;
    const SampleId *samples;
    size_t sample_count;
    uint64_t *last_ticks; /* by thread */
    double *counts;       /* by SampleId: what its runs add up to */
    double total;
    size_t rows;
    bool is_weighted;
} Reader;

static void read_clock(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Clock *saved = message;
    if (!(saved->period_nanos >= SECOND / PPROF_MAX_FREQUENCY &&
          saved->period_nanos <= SECOND / PPROF_MIN_FREQUENCY && saved->weight > 0 &&
          saved->weight <= HEAVIEST_SAMPLE && saved->end < TICK_LIMIT))
        pprof_file_fail(reader->file, "a clock has an impossible period, weight or end");
    else if (reader->timeline->clocks.count >= MOST_CLOCKS)
        pprof_file_fail(reader->file, "the timeline has more than the limit of %d clocks", MOST_CLOCKS);
    else
        VECTOR_PUSH(&reader->timeline->clocks, (TickClock){saved->period_nanos, saved->weight,
                                                           .buckets = saved->buckets, .end = saved->end});
    reader->is_weighted |= saved->weight != 1;
}

static bool has_rows(Reader *reader, size_t first, size_t second, size_t third)
{
    if (first != second || first != third)
        pprof_file_fail(reader->file, "the timeline's columns differ in length");
    else if ((reader->rows += first) > MOST_RUNS)
        pprof_file_fail(reader->file, "the timeline has more than the limit of %d runs", MOST_RUNS);
    return !reader->file->failed;
}

/* Rounding may leave the ticks a hair longer than the time that they have. */
static bool ticks_fit(const TickClock *clock, uint64_t ticks, int64_t time)
{
    return (double)ticks * clock->period <= (double)time + clock->period / 2;
}

static void read_marks(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Marks *saved = message;
    if (!pprof_file_has(reader->file, "clock", saved->clock, reader->timeline->clocks.count) ||
        !has_rows(reader, saved->n_tick, saved->n_time_nanos, saved->n_missed))
        return;
    TickClock *clock = &reader->timeline->clocks.items[saved->clock];
    for (size_t i = 0; i < saved->n_tick; i++) {
        TickMark last = clock->marks.count ? clock->marks.items[clock->marks.count - 1] : (TickMark){0};
        if (saved->tick[i] > clock->end - last.tick || saved->missed[i] >= TICK_LIMIT - last.missed ||
            saved->time_nanos[i] >= (uint64_t)(LONGEST_TIMELINE - last.time) ||
            (clock->marks.count &&
             (!saved->tick[i] || !ticks_fit(clock, saved->tick[i], (int64_t)saved->time_nanos[i])))) {
            pprof_file_fail(reader->file, "a clock's ticks are out of order, or past its end");
            return;
        }
        clock_add_mark(clock,
                       (TickMark){last.tick + saved->tick[i], last.time + (int64_t)saved->time_nanos[i],
                                  last.missed + saved->missed[i]});
    }
}

static void check_clocks(Reader *reader)
{
    VECTOR_FOR_EACH (clock, &reader->timeline->clocks) {
        const TickMark *last =
            clock->buckets < clock->marks.count ? &clock->marks.items[clock->marks.count - 1] : NULL;
        if (!last || !ticks_fit(clock, clock->end - last->tick, LONGEST_TIMELINE - last->time))
            pprof_file_fail(reader->file, "a clock lacks its marks, or runs for over 100 years");
    }
}

static int compare_marks(const void *left, const void *right)
{
    return (((const TickMark *)left)->tick > ((const TickMark *)right)->tick) -
           (((const TickMark *)left)->tick < ((const TickMark *)right)->tick);
}

/* A late sample that is put at the start of a piece can reach past its end, by no more than its length. */
static bool is_on_clock(const TickClock *clock, uint64_t tick, uint32_t count)
{
    if (tick < clock_fine_from(clock))
        return bsearch(&(TickMark){.tick = tick}, clock->marks.items, clock->buckets, sizeof(TickMark),
                       compare_marks);
    return tick <= clock->end + LONGEST_RUN && tick + count < TICK_LIMIT &&
           (tick + count <= clock->end || ticks_fit(clock, tick + count - clock->end, LONGEST_TIMELINE));
}

static void read_runs(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Runs *saved = message;
    const Profile *profile = reader->file->profile;
    if (!pprof_file_has(reader->file, "clock", saved->clock, reader->timeline->clocks.count) ||
        !pprof_file_has(reader->file, "thread", saved->thread, profile->threads.count) ||
        !has_rows(reader, saved->n_tick, saved->n_count, saved->n_sample))
        return;
    ThreadId thread = (ThreadId)saved->thread;
    Lane *lane = timeline_lane(reader->timeline, thread);
    if (lane->runs.count && lane->clock != saved->clock)
        pprof_file_fail(reader->file, "thread %u has runs on two clocks", thread);
    lane->clock = (uint32_t)saved->clock;
    const TickClock *clock = &reader->timeline->clocks.items[lane->clock];
    for (size_t i = 0; i < saved->n_tick && !reader->file->failed; i++) {
        if (!pprof_file_has(reader->file, "sample", saved->sample[i], reader->sample_count))
            return;
        SampleId sample = reader->samples[saved->sample[i]];
        uint64_t tick = reader->last_ticks[thread] += saved->tick[i];
        if (saved->tick[i] >= TICK_LIMIT || !saved->count[i] || saved->count[i] > LONGEST_RUN ||
            !is_on_clock(clock, tick, saved->count[i]))
            pprof_file_fail(reader->file, "a run of thread %u is empty, or lies outside its clock", thread);
        else if (profile_sample(profile, sample, NULL)->thread != thread)
            pprof_file_fail(reader->file, "a run of thread %u has another thread's sample", thread);
        else
            timeline_add(reader->timeline, thread, tick, saved->count[i], sample);
        reader->counts[sample] += saved->count[i] * clock->weight;
        reader->total += saved->count[i] * clock->weight;
    }
}

/* Weighted counts were rounded, so only their sum is bounded. */
static void check_counts(Reader *reader)
{
    const Profile *profile = reader->file->profile;
    bool agree = reader->total <= (double)INPUT_MAX_SAMPLES;
    for (SampleId id = 0; !reader->is_weighted && id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        profile_sample(profile, id, &count);
        agree &= reader->counts[id] == (double)count;
    }
    if (!agree)
        pprof_file_fail(reader->file, "the timeline does not add up to the samples' counts");
}

void pprof_read_timeline(PprofFile *file, const SampleId *samples, size_t sample_count)
{
    Profile *profile = file->profile;
    Reader reader = {file,
                     &profile->timeline,
                     samples,
                     sample_count,
                     .last_ticks = xcalloc(profile->threads.count, sizeof *reader.last_ticks),
                     .counts = xcalloc(profile_sample_count(profile), sizeof *reader.counts)};
    pprof_file_visit(file, "clock", read_clock, &reader);
    pprof_file_visit(file, "marks", read_marks, &reader);
    check_clocks(&reader);
    pprof_file_visit(file, "runs", read_runs, &reader);
    if (timeline_exists(reader.timeline))
        check_counts(&reader);
    free(reader.last_ticks);
    free(reader.counts);
}
