#include "query/lines.h"

#include <string.h>

#include "base/alloc.h"
#include "query/order.h"
#include "query/shape.h"

#define NOT_WANTED UINT32_MAX

typedef struct {
    const Query *query;
    Side *side;
    Key function;
    const char *outside; /* if not NULL, the lines of this file are left out and the rest are one row */
    LineRows *rows;
    uint32_t *row_of_frame; /* index + 1; 0 until worked out */
    Map row_of_place;
    VECTOR(SampleId) seen_in; /* by row: the last sample that counted for it */
} Listing;

static uint32_t find_row(Listing *listing, FrameId id, const Item *item)
{
    if (listing->function && item->function_key != listing->function && item->key != listing->function)
        return NOT_WANTED;
    const Profile *profile = listing->side->profile;
    const Frame *frame = profile_frame(profile, id);
    StringId file =
        frame->file && frame->line ? frame->file : profile_function(profile, frame->function)->file;
    if (listing->outside && frame->line && !strcmp(profile_string(profile, file), listing->outside))
        return NOT_WANTED;
    Key place = listing->outside ? 0 : key_extend(item->function_key, (uint64_t)file << 32 | frame->line);
    uint64_t *row = map_insert(&listing->row_of_place, place);
    if (!*row) {
        VECTOR_PUSH(listing->rows, (LineRow){item->function_key,
                                             interner_add_string(&listing->query->cache->files,
                                                                 profile_string(profile, file)),
                                             frame->line, 0, 0});
        VECTOR_PUSH(&listing->seen_in, NO_ID);
        *row = listing->rows->count;
    }
    return (uint32_t)*row;
}

static void count_sample(Listing *listing, SampleId id, uint64_t count)
{
    const Query *query = listing->query;
    Side *side = listing->side;
    size_t depth = 0, shown = 0, most = shape_path_of(query, side, id)->own_depth;
    const FrameId *frames = shape_frames(query, side, profile_sample(side->profile, id, NULL), &depth);
    for (size_t i = 0; i < depth && shown < most; i++) {
        uint32_t code = side->frame_codes.items[frames[i]], *row = &listing->row_of_frame[frames[i]];
        if (!code_is_shown(code))
            continue;
        shown++;
        if (!*row)
            *row = find_row(listing, frames[i], &query->items.items[code >> CODE_BITS]);
        if (*row == NOT_WANTED || listing->seen_in.items[*row - 1] == id)
            continue;
        listing->seen_in.items[*row - 1] = id;
        listing->rows->items[*row - 1].total += count;
        listing->rows->items[*row - 1].self += shown == 1 ? count : 0;
    }
}

static int compare_rows(const void *left_row, const void *right_row)
{
    const LineRow *left = left_row, *right = right_row;
    int order = ORDER_OF(left->function, right->function);
    if (!order)
        order = strcmp(left->file, right->file);
    return order ? order : ORDER_OF(left->line, right->line);
}

static void list_rows(Listing listing)
{
    Side *side = listing.side;
    LineRows *rows = listing.rows;
    listing.row_of_frame = xcalloc(side->frame_codes.count, sizeof *listing.row_of_frame);
    rows->count = 0;
    for (SampleId id = 0; id < side->samples.count; id++)
        if (side->samples.items[id].count)
            count_sample(&listing, id, side->samples.items[id].count);
    free(listing.row_of_frame);
    map_deinit(&listing.row_of_place);
    VECTOR_FREE(&listing.seen_in);
    if (rows->count)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
}

void lines_list(const Query *query, Key function, LineRows *rows)
{
    list_rows((Listing){query, &query->cache->sides[PROFILE_SIDE], function, .rows = rows});
}

void lines_list_baseline(const Query *query, LineRows *rows)
{
    list_rows((Listing){query, &query->cache->sides[BASELINE_SIDE], .rows = rows});
}

uint64_t lines_count_outside(const Query *query, Key function, const char *file)
{
    LineRows rows = {0};
    list_rows((Listing){query, &query->cache->sides[PROFILE_SIDE], function, file, .rows = &rows});
    uint64_t count = rows.count ? rows.items->total : 0;
    VECTOR_FREE(&rows);
    return count;
}
