/* Where each item is on the paths, so that a call graph can be worked out one item at a time. A table of all
 * calls at once can have millions of rows. It lasts until the query's next update. */
#pragma once

#include "query/query.h"

typedef struct {
    uint32_t path;     /* in `query->paths` */
    uint32_t position; /* in the path's items */
} Visit;

typedef struct {
    Visit *all;
    size_t *starts; /* by ItemId, and one more for the end */
} Visits;

/* Of the items that are `wanted` (by id); with NULL, of all. */
Visits visits_index(const Query *query, const bool *wanted);
void visits_deinit(Visits *visits);

/* Those on one path are next to each other. */
static inline const Visit *visits_of(const Visits *visits, ItemId item, size_t *count)
{
    *count = visits->starts[item + 1] - visits->starts[item];
    return visits->all + visits->starts[item];
}
