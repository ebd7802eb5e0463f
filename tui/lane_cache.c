#include "tui/lane_cache.h"

#include <string.h>

#include "base/alloc.h"

/* Samples can come after their tick, so the columns this near the end are painted again. */
#define LATEST_SAMPLE (2 * SECOND)

enum { MOST_LANES = 1024 };

static PaintedLane *find(const LaneCache *cache, Key key)
{
    for (size_t i = cache->lanes.count; i--;)
        if (cache->lanes.items[i].key == key)
            return &cache->lanes.items[i];
    return NULL;
}

static PaintedLane take_out(LaneCache *cache, PaintedLane *lane)
{
    PaintedLane taken = *lane;
    memmove(lane, lane + 1, (size_t)(cache->lanes.items + --cache->lanes.count - lane) * sizeof *lane);
    return taken;
}

/* Those of the old lane's columns that the new one can keep. */
static Columns still_good(const PaintedLane *old, const PaintedLane *lane)
{
    Columns had = old->columns, wanted = lane->columns, none = {wanted.step, wanted.first, 0};
    if (!old->cells || old->stamp != lane->stamp || had.step != wanted.step || old->end > lane->end)
        return none;
    int64_t from = had.first > wanted.first ? had.first : wanted.first, to = had.first + had.count;
    to = to < wanted.first + wanted.count ? to : wanted.first + wanted.count;
    if (old->generation != lane->generation && (old->end - LATEST_SAMPLE) / had.step < to)
        to = (old->end - LATEST_SAMPLE) / had.step;
    return from < to ? (Columns){wanted.step, from, (int)(to - from)} : none;
}

void lane_cache_prepare(LaneCache *cache, const Query *query)
{
    lanes_prepare(&cache->shades, query);
    cache->end = timeline_extent(&query->profile->timeline).end;
    cache->generation++;
}

void lane_cache_paint(LaneCache *cache, Query *query, const LaneRow *row, Columns columns)
{
    PaintedLane *found = find(cache, row->key), old = {0};
    if (found)
        old = take_out(cache, found);
    else if (cache->lanes.count == MOST_LANES)
        free(take_out(cache, cache->lanes.items).cells);
    PaintedLane lane = {row->key,          cache->shades.stamp ^ row->entries_key, columns, cache->end,
                        cache->generation, xcalloc((size_t)columns.count, 1)};
    Columns kept = still_good(&old, &lane);
    int before = (int)(kept.first - columns.first), after = before + kept.count;
    if (old.cells && kept.count)
        memcpy(lane.cells + before, old.cells + (kept.first - old.columns.first), (size_t)kept.count);
    free(old.cells);
    lanes_paint(query, &cache->shades, &row->entries, (Columns){columns.step, columns.first, before},
                lane.cells);
    lanes_paint(query, &cache->shades, &row->entries,
                (Columns){columns.step, columns.first + after, columns.count - after}, lane.cells + after);
    VECTOR_PUSH(&cache->lanes, lane);
}

const uint8_t *lane_cache_cells(const LaneCache *cache, const LaneRow *row, Columns columns)
{
    const PaintedLane *lane = find(cache, row->key);
    return lane && lane->columns.step == columns.step && lane->columns.first == columns.first &&
                   lane->columns.count == columns.count
               ? lane->cells
               : NULL;
}

void lane_cache_deinit(LaneCache *cache)
{
    VECTOR_FOR_EACH (lane, &cache->lanes)
        free(lane->cells);
    VECTOR_FREE(&cache->lanes);
    VECTOR_FREE(&cache->shades.by_sample);
}
