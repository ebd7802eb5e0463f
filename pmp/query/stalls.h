/* The profile's stalls, named. ../stall/ finds them. These read the profile, which must not have changed
 * since the query's update, and can add items, which moves `query->items`. */
#pragma once

#include "query/query.h"

/* Labels live as long as the query's items, and are "" if unknown. */
typedef struct {
    Stall stall;
    const char *function; /* that the thread stayed in */
    const char *holder;   /* where the thread that held it up was */
    bool is_inferred;     /* that holder is "[woken by]" */
    bool is_selected;     /* its stack passes the selection's patterns */
} StallRow;

typedef VECTOR(StallRow) StallRows;

StallRow stalls_describe(Query *query, const Stall *stall);

/* Those of the query's threads that reach into its range, earliest first. Free it with VECTOR_FREE. */
StallRows stalls_list(Query *query);

/* Its most common stack, leaf first, as the selection shapes it and without split roots. */
void stalls_stack(Query *query, const Stall *stall, ItemIds *stack);

static inline double stall_seconds(const Stall *stall)
{
    return (double)(stall->time.end - stall->time.start) / SECOND;
}
