/* What some threads did in each column of a timeline. It goes by the query's filters but not by its range,
 * and idle samples always count.
 *
 * These read the profile, and can add items, which moves `query->items`. The profile may have grown since the
 * query's update, as long as lanes_can_read holds: samples that the query has not met are passed over. */
#pragma once

#include "query/stalls.h"

typedef enum {
    SHADE_NONE, /* not sampled */
    SHADE_RUNNING,
    SHADE_HOLDS_GIL,
    SHADE_PARTLY_RUNNING, /* only of a column: it ran for less than half of it */
    SHADE_QUEUED,
    SHADE_WANTS_GIL,
    SHADE_BLOCKED,
    SHADE_DISK,
    SHADE_UNKNOWN,
    SHADE_IDLE,
    SHADE_LEFT_OUT, /* by the filters */
    SHADE_COUNT
} Shade;

typedef VECTOR(ThreadId) ThreadIds;

/* Each sample's Shade, as far as it was needed. All zeros is an empty one. */
typedef struct {
    VECTOR(uint8_t) by_sample;
    Key stamp; /* changes with whatever could change a column that is already past */
} Shades;

/* Column N starts at N steps. */
typedef struct {
    int64_t step, first;
    int count;
} Columns;

bool lanes_can_read(const Query *query);

/* After each update of the query. */
void lanes_prepare(Shades *shades, const Query *query);

/* Sets a Shade for each column. */
void lanes_paint(Query *query, Shades *shades, const ThreadIds *threads, Columns columns, uint8_t *cells);

/* One column, in detail. Labels live as long as the query's items. */
typedef struct {
    bool has_ticks; /* anything at all was sampled then */
    uint64_t counts[SHADE_COUNT], total;
    Shade shade; /* of the most common sample among those that the column shows; the rest is of that */
    SampleKey key;
    const char *holder; /* as in a StallRow */
    bool is_inferred;
} Moment;

/* Fills `stack`, leaf first. */
Moment lanes_inspect(Query *query, Shades *shades, const ThreadIds *threads, TimeSpan column, ItemIds *stack);

/* The part of a clock's time in which the order of samples is lost. It may be empty. */
static inline TimeSpan lanes_coarse_time(const TickClock *clock)
{
    return (TimeSpan){clock->marks.items[0].time, clock->marks.items[clock->buckets].time};
}
