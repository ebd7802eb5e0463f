/* The cells of the lanes that were on the screen lately. A pan, or a recording's growth, costs only the
 * columns that are new. All zeros is an empty cache. */
#pragma once

#include "tui/lane_table.h"

typedef struct {
    Key key;   /* of the row */
    Key stamp; /* of its threads and their shades */
    Columns columns;
    int64_t end;         /* of the timeline then */
    uint64_t generation; /* of the query */
    uint8_t *cells;
} PaintedLane;

typedef struct {
    Shades shades;
    int64_t end;
    uint64_t generation;
    VECTOR(PaintedLane) lanes; /* the one that was used last comes last */
} LaneCache;

/* Straight after each update of the query. */
void lane_cache_prepare(LaneCache *cache, const Query *query);

/* Reads the profile, as lanes_paint does. */
void lane_cache_paint(LaneCache *cache, Query *query, const LaneRow *row, Columns columns);

/* A Shade for each column, as last painted; NULL if that was for other columns. */
const uint8_t *lane_cache_cells(const LaneCache *cache, const LaneRow *row, Columns columns);

void lane_cache_deinit(LaneCache *cache);
