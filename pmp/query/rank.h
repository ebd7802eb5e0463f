/* Ranked tables over a query. Each call replaces the rows that its vector had; free it with VECTOR_FREE.
 * Rows come hottest first or, against a baseline, most changed first. */
#pragma once

#include "query/query.h"

/* Paths that read the same, collapsed into one. A row's identity is its `label_key`. */
typedef VECTOR(Path) StackRows;

void rank_stacks(const Query *query, StackRows *rows);

/* Only the first `top` of those, or with 0 all. Returns how many there are. */
size_t rank_top_stacks(const Query *query, size_t top, StackRows *rows);

typedef struct {
    ItemId item;
    ItemId group;                   /* NO_ID but with ROWS_SPLIT_FUNCTIONS */
    Tally self;                     /* samples with it at the leaf */
    uint64_t total, baseline_total; /* samples with it anywhere; recursion counts once */
} FunctionRow;

typedef VECTOR(FunctionRow) FunctionRows;

typedef enum {
    ROWS_FUNCTIONS,       /* the roots that splits add are left out */
    ROWS_SPLIT_FUNCTIONS, /* a row for each function in each group that splits make */
    ROWS_MODULES,
    ROWS_PROCESSES, /* their items are the roots that BY_PROCESS adds */
} RowKind;

typedef enum { ORDER_SELF, ORDER_TOTAL, ORDER_NAME } RowOrder;

void rank_functions(const Query *query, RowKind kind, RowOrder order, FunctionRows *rows);

typedef enum { CALLERS, CALLEES } Direction;

/* What calls, or is called by, the function or module `key`. A row's `total` is the samples with that call
 * on their stack, and its `self` is 0. */
void rank_neighbours(const Query *query, Key key, Direction direction, FunctionRows *rows);

typedef struct {
    ItemId neighbour;
    uint32_t seen_on;               /* the last path that counted for it */
    uint64_t total, baseline_total; /* samples with this call on their stack, once or more */
} CallEdge;

typedef VECTOR(CallEdge) CallEdges;

typedef struct {
    uint32_t path;     /* in `query->paths` */
    uint32_t position; /* in the path's items */
} Visit;

/* Where each item is on the paths, so that a call graph can be worked out one item at a time: a table of all
 * calls at once can have millions of rows. It lasts until the query's next update. */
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

/* Like rank_neighbours, for asking about many items: it reads only the paths that `item` is on. */
void rank_edges(const Query *query, const Visits *visits, ItemId item, Direction direction, CallEdges *edges);
