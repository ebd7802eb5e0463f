#include "formats/export/firefox_rows.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "formats/export/export_common.h"
#include "query/order.h"

/* Each tick gets a row while that comes to no more than these, because Perfetto ignores weights. */
enum { MOST_BUSY_ROWS = 1000000, MOST_OTHER_ROWS = 250000 };

/* From this time on, the track uses that many CPUs more. */
typedef struct {
    int64_t time;
    double cpus;
} LoadStep;

typedef struct {
    RowPlan *plan;
    TrackRows made;
    VECTOR(LoadStep) steps;
} Builder;

static bool is_coarse(const TickClock *clock, Run run)
{
    return run.tick < clock_fine_from(clock);
}

static bool uses_cpu(const RowPlan *plan, Run run)
{
    return key_uses_cpu(profile_sample(plan->query->profile, run.sample, NULL));
}

static void describe_samples(RowPlan *plan, const Selection *selection)
{
    const Query *query = plan->query;
    const Profile *profile = query->profile;
    size_t sample_count = profile_sample_count(profile);
    uint64_t *ranged = range_is_set(selection->range)
                           ? timeline_counts(&profile->timeline, &query->window, sample_count)
                           : NULL;
    PathList paths = export_paths_by_name(query);
    uint32_t *ranks = xcalloc(paths.count, sizeof *ranks);
    for (uint32_t rank = 0; rank < paths.count; rank++)
        ranks[paths.items[rank] - query->paths.items] = rank;
    plan->samples = xcalloc(sample_count, sizeof *plan->samples);
    for (SampleId id = 0; id < sample_count; id++) {
        const Path *path = query_path_of(query, id);
        if (!path)
            continue;
        uint64_t count = 0;
        profile_sample(profile, id, &count);
        plan->samples[id] = (SampleShare){.count = ranged ? ranged[id] : count,
                                          .path_rank = ranks[path - query->paths.items],
                                          .category = category_of_sample(query, id)};
    }
    free(ranks);
    VECTOR_FREE(&paths);
    free(ranged);
}

RowPlan row_plan_make(const Query *query, const Selection *selection)
{
    const Timeline *timeline = &query->profile->timeline;
    RowPlan plan = {.query = query};
    describe_samples(&plan, selection);
    TimeSpan extent = query->window.time;
    uint64_t busy = 0, other = 0;
    for (ThreadId thread = 0; thread < timeline->lanes.count; thread++) {
        RunCursor cursor = timeline_runs_in(timeline, thread, &query->window);
        for (Run run; run_cursor_next(&cursor, &run);) {
            if (!plan.samples[run.sample].count)
                continue;
            plan.samples[run.sample].ticks += run.count;
            *(uses_cpu(&plan, run) && !is_coarse(cursor.clock, run) ? &busy : &other) += run.count;
            /* A late sample can lie past the last tick, and the viewer drops what is outside the extent. */
            TimeSpan time = clock_time_of_run(cursor.clock, run);
            extent.start = time.start < extent.start ? time.start : extent.start;
            extent.end = time.end > extent.end ? time.end : extent.end;
        }
    }
    plan.busy_stride = 1 + busy / MOST_BUSY_ROWS;
    plan.other_stride = 1 + other / MOST_OTHER_ROWS;
    plan.extent = in_microseconds(extent);
    plan.extent.end++;
    return plan;
}

void row_plan_deinit(RowPlan *plan)
{
    free(plan->samples);
}

/* Shares the sample's count out among its rows, so that they add up to it exactly. */
static void add_row(Builder *builder, SampleRow row, uint64_t ticks)
{
    SampleShare *share = &builder->plan->samples[row.sample];
    share->placed += ticks;
    uint64_t due = (uint64_t)((unsigned __int128)share->count * share->placed / share->ticks);
    row.weight = due - share->placed_count;
    share->placed_count = due;
    VECTOR_PUSH(&builder->made.rows, row);
}

static void add_load(Builder *builder, TimeSpan time, double cpus)
{
    if (builder->steps.count) {
        LoadStep *last = &builder->steps.items[builder->steps.count - 1];
        if (last->time == time.start && last->cpus == -cpus) {
            last->time = time.end;
            return;
        }
    }
    VECTOR_PUSH(&builder->steps, (LoadStep){time.start, cpus});
    VECTOR_PUSH(&builder->steps, (LoadStep){time.end, -cpus});
}

static int64_t start_of_tick(const TickClock *clock, uint64_t tick)
{
    return in_microseconds(clock_time_of(clock, (TickSpan){tick, tick})).start;
}

/* Ticks last until the next one, over any that were missed, but not over a gap. */
static TimeSpan time_of_ticks(const TickClock *clock, uint64_t from, uint64_t to)
{
    TimeSpan time = in_microseconds(clock_time_of(clock, (TickSpan){from, to}));
    if (to < clock->end && clock_gap_after(clock, to - 1) != to)
        time.end = start_of_tick(clock, to);
    return time;
}

/* The first and the last tick have rows of their own, which keeps the run's edges sharp. */
static void add_fine_run(Builder *builder, const TickClock *clock, Run run)
{
    bool is_busy = uses_cpu(builder->plan, run);
    uint64_t stride = is_busy ? builder->plan->busy_stride : builder->plan->other_stride, end = run_end(run);
    for (uint64_t tick = run.tick, ticks = 1; tick < end; tick += ticks) {
        uint64_t inner = end - 1 - tick;
        ticks = tick == run.tick || !inner ? 1 : inner < stride ? inner : stride;
        add_row(builder,
                (SampleRow){.time = start_of_tick(clock, tick + ticks / 2),
                            .covers = time_of_ticks(clock, tick, tick + ticks),
                            .sample = run.sample},
                ticks);
    }
    TimeSpan time = time_of_ticks(clock, run.tick, end);
    if (is_busy)
        add_load(builder, time, 1);
    if (clock_gap_after(clock, end - 1) == end && end < clock->end)
        VECTOR_PUSH(&builder->made.gaps, (TimeSpan){time.end, start_of_tick(clock, end)});
}

/* Spreads it evenly over its bucket, from an offset of its own: any part of the bucket then has the mix of
 * the whole, and no stack seems to come before another. */
static void add_coarse_run(Builder *builder, const TickClock *clock, Run run)
{
    const RowPlan *plan = builder->plan;
    TimeSpan exact = clock_time_of_run(clock, run), bucket = in_microseconds(exact);
    uint64_t ticks = run.count, rows = (ticks + plan->other_stride - 1) / plan->other_stride;
    uint64_t seed = query_path_of(plan->query, run.sample)->label_key + plan->samples[run.sample].category;
    double offset = (double)(hash_number(hash_number(seed) + (uint64_t)bucket.start) >> 48) / 0x1p16;
    for (uint64_t i = 0; i < rows; i++) {
        double part = ((double)i + offset) / (double)rows;
        add_row(builder,
                (SampleRow){.time = bucket.start + (int64_t)(part * (double)(bucket.end - bucket.start)),
                            .covers = bucket,
                            .sample = run.sample,
                            .is_coarse = true},
                ticks * (i + 1) / rows - ticks * i / rows);
    }
    if (uses_cpu(plan, run))
        add_load(builder, bucket, (double)ticks * clock->period / (double)(exact.end - exact.start));
    VECTOR_PUSH(&builder->made.coarse, bucket);
}

static int compare_strings(const Profile *profile, StringId left, StringId right)
{
    return strcmp(profile_string(profile, left), profile_string(profile, right));
}

/* Rows of one time come from threads that were merged, or from a sample that came late. */
static int compare_rows(const void *left_row, const void *right_row, void *context)
{
    const SampleRow *left = left_row, *right = right_row;
    if (left->time != right->time)
        return ORDER_OF(left->time, right->time);
    const RowPlan *plan = context;
    const Profile *profile = plan->query->profile;
    const SampleShare *mine = &plan->samples[left->sample], *theirs = &plan->samples[right->sample];
    const SampleKey *my_key = profile_sample(profile, left->sample, NULL);
    const SampleKey *their_key = profile_sample(profile, right->sample, NULL);
    const int orders[] = {
        ORDER_OF(mine->path_rank, theirs->path_rank),
        ORDER_OF(mine->category, theirs->category),
        ORDER_OF(left->weight, right->weight),
        ORDER_OF(left->covers.start, right->covers.start),
        ORDER_OF(left->covers.end, right->covers.end),
        compare_strings(profile, my_key->wait, their_key->wait),
        compare_strings(profile, my_key->object, their_key->object),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static SampleRow blank_row(int64_t time)
{
    return (SampleRow){.time = time, .covers = {time, time}, .sample = NO_ID};
}

/* Without them, the viewer would stretch a stack over the time that has no selected sample. */
static void add_blank_rows(TrackRows *made)
{
    TrackRows all = {0};
    int64_t covered = INT64_MIN;
    VECTOR_FOR_EACH (row, &made->rows) {
        if (row->covers.start > covered && all.rows.count)
            VECTOR_PUSH(&all.rows, blank_row(covered));
        if (row->covers.start > covered && row->covers.start < row->time) /* CPU time counts from a row */
            VECTOR_PUSH(&all.rows, blank_row(row->covers.start));
        VECTOR_PUSH(&all.rows, *row);
        covered = row->covers.end > covered ? row->covers.end : covered;
    }
    if (all.rows.count)
        VECTOR_PUSH(&all.rows, blank_row(covered));
    VECTOR_FREE(&made->rows);
    made->rows = all.rows;
}

static int compare_steps(const void *left_step, const void *right_step)
{
    const LoadStep *left = left_step, *right = right_step;
    return left->time != right->time ? ORDER_OF(left->time, right->time) : ORDER_OF(left->cpus, right->cpus);
}

static void measure_cpu(Builder *builder)
{
    if (!builder->steps.count)
        return;
    qsort(builder->steps.items, builder->steps.count, sizeof(LoadStep), compare_steps);
    const LoadStep *step = builder->steps.items, *end = step + builder->steps.count;
    int64_t now = step->time;
    double cpus = 0, used = 0;
    VECTOR_FOR_EACH (row, &builder->made.rows) {
        for (; step < end && step->time <= row->time; step++) {
            used += cpus * (double)(step->time - now);
            cpus += step->cpus;
            now = step->time;
        }
        used += cpus * (double)(row->time - now);
        now = row->time;
        row->cpu = (uint64_t)fmin(fmax(0, round(used)), 0x1p53);
        used -= (double)row->cpu;
    }
}

static int compare_spans(const void *left, const void *right)
{
    return ORDER_OF(((const TimeSpan *)left)->start, ((const TimeSpan *)right)->start);
}

/* Sorts them, and makes one of those that touch. */
static void join_spans(TimeSpans *spans)
{
    if (!spans->count)
        return;
    qsort(spans->items, spans->count, sizeof(TimeSpan), compare_spans);
    TimeSpan *last = spans->items;
    VECTOR_FOR_EACH (span, spans) {
        if (span->start > last->end)
            *++last = *span;
        else if (span->end > last->end)
            last->end = span->end;
    }
    spans->count = (size_t)(last - spans->items) + 1;
}

TrackRows track_rows_make(RowPlan *plan, const Track *track)
{
    const Query *query = plan->query;
    Builder builder = {.plan = plan};
    VECTOR_FOR_EACH (thread, &track->ids) {
        RunCursor cursor = timeline_runs_in(&query->profile->timeline, *thread, &query->window);
        for (Run run; run_cursor_next(&cursor, &run);)
            if (plan->samples[run.sample].count)
                (is_coarse(cursor.clock, run) ? add_coarse_run : add_fine_run)(&builder, cursor.clock, run);
    }
    TrackRows *made = &builder.made;
    if (made->rows.count)
        qsort_r(made->rows.items, made->rows.count, sizeof(SampleRow), compare_rows, plan);
    add_blank_rows(made);
    measure_cpu(&builder);
    join_spans(&made->coarse);
    join_spans(&made->gaps);
    VECTOR_FREE(&builder.steps);
    return *made;
}

void track_rows_deinit(TrackRows *rows)
{
    VECTOR_FREE(&rows->rows);
    VECTOR_FREE(&rows->coarse);
    VECTOR_FREE(&rows->gaps);
}
