/* Turns a track's runs into the rows of a Firefox profile's table of samples. Times are in microseconds.
 *
 * The viewer counts a row's weight at one instant, shows its stack until the next row, and takes the height
 * of the graph from the CPU time between two rows. So a run becomes rows all along its length, and a row
 * without a stack ends whatever nothing follows at once. */
#pragma once

#include "formats/export/firefox_categories.h"
#include "query/tracks.h"

typedef struct {
    int64_t time;
    TimeSpan covers; /* the ticks that it stands for; in the coarse part, its bucket */
    uint64_t weight;
    uint64_t cpu;    /* used since the row before */
    SampleId sample; /* NO_ID in a row without a stack */
    bool is_coarse;
} SampleRow;

typedef VECTOR(TimeSpan) TimeSpans;

typedef struct {
    VECTOR(SampleRow) rows; /* by time */
    TimeSpans coarse, gaps; /* in which the order is lost; and in which nothing was sampled */
} TrackRows;

typedef struct {
    uint64_t count;        /* as the other exports have it */
    uint64_t ticks;        /* of its runs: fewer than `count` where rates were merged */
    uint64_t placed;       /* those of them that are in rows so far, */
    uint64_t placed_count; /* and the weight of these rows */
    uint32_t path_rank;
    Category category;
} SampleShare;

/* What must be known of all tracks before the first is written. */
typedef struct {
    const Query *query;
    SampleShare *samples;               /* by SampleId */
    uint64_t busy_stride, other_stride; /* the most ticks in a row: on a CPU and in known order; and else */
    TimeSpan extent;                    /* has the query's window and every row */
} RowPlan;

RowPlan row_plan_make(const Query *query, const Selection *selection);
void row_plan_deinit(RowPlan *plan);

/* Once for each track. */
TrackRows track_rows_make(RowPlan *plan, const Track *track);
void track_rows_deinit(TrackRows *rows);

static inline TimeSpan in_microseconds(TimeSpan span)
{
    return (TimeSpan){span.start / 1000, span.end / 1000};
}
