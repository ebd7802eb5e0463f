#include "query/calls.h"

#include "base/alloc.h"
#include "base/text.h"
#include "query/order.h"
#include "query/shape.h"

/* Counting knows a function by its symbol, while sampling may know its file too, so their ids can differ. */
static uint64_t symbol_hash(const Profile *profile, FunctionId id)
{
    const Function *function = profile_function(profile, id);
    return hash_number(hash_text(profile_string(profile, function->name))) +
           hash_text(text_base_name(profile_string(profile, function->module)));
}

/* `places` maps a symbol_hash to its row's index + 1. */
static void add_calls(Query *query, Side *side, Map *places, CallRows *rows)
{
    VECTOR_FOR_EACH (call, &side->profile->calls) {
        ItemId item = items_for_function(query, side, call->function);
        if (shape_verdict(query, item) & VERDICT_OTHER_MODULE)
            continue;
        uint64_t *place = map_insert(places, symbol_hash(side->profile, call->function));
        if (!*place) {
            VECTOR_PUSH(rows, (CallRow){.item = item});
            *place = rows->count;
        }
        CallRow *row = &rows->items[*place - 1];
        *(side == &query->cache->sides[PROFILE_SIDE] ? &row->calls : &row->baseline_calls) += call->calls;
    }
}

/* Looks at every frame, since a counted function may be one that the reading folds away. */
static void add_samples(Query *query, const Map *places, CallRows *rows)
{
    const Profile *profile = query->profile;
    Side *side = &query->cache->sides[PROFILE_SIDE];
    uint32_t *place_of_frame = xcalloc(side->frame_codes.count, sizeof *place_of_frame);
    for (FrameId id = 0; id < side->frame_codes.count; id++) {
        const uint64_t *place = map_find(places, symbol_hash(profile, profile_frame(profile, id)->function));
        place_of_frame[id] = place ? (uint32_t)*place : 0;
    }
    size_t *seen_in = xcalloc(rows->count, sizeof *seen_in); /* the last sample that counted, + 1 */
    for (SampleId id = 0; id < side->samples.count; id++) {
        uint64_t count = side->samples.items[id].count, ever = 0;
        const SampleKey *key = profile_sample(profile, id, &ever);
        if (!ever || !shape_admits_state(query, side, key))
            continue;
        size_t depth = 0;
        const FrameId *frames = profile_stack(profile, key->stack, &depth);
        for (size_t i = 0; i < depth; i++) {
            uint32_t place = place_of_frame[frames[i]];
            if (!place || seen_in[place - 1] == id + 1)
                continue;
            seen_in[place - 1] = id + 1;
            CallRow *row = &rows->items[place - 1];
            row->partial |= count < ever;
            /* The item that the other views know it by. */
            if (count && !row->samples && !query->cache->selection.raw)
                row->item = items_for_function(query, side, profile_frame(profile, frames[i])->function);
            row->samples += count;
        }
    }
    free(seen_in);
    free(place_of_frame);
}

static int compare_rows(const void *left_row, const void *right_row, const Item *items)
{
    const CallRow *left = left_row, *right = right_row;
    return order_compare_items(&items[left->item], &items[right->item]);
}

void calls_list(Query *query, CallRows *rows)
{
    rows->count = 0;
    Map places = {0};
    add_calls(query, &query->cache->sides[PROFILE_SIDE], &places, rows);
    if (query->baseline)
        add_calls(query, &query->cache->sides[BASELINE_SIDE], &places, rows);
    if (rows->count)
        add_samples(query, &places, rows);
    map_deinit(&places);
    Ranks ranks = {0};
    VECTOR_FOR_EACH (row, rows) {
        const Item *item = &query->items.items[row->item];
        row->seconds = (double)row->samples * profile_sample_seconds(query->profile);
        VECTOR_PUSH(&ranks, (Rank){row->samples, row->calls, key_extend(item->label_key, item->module_key),
                                   (uint32_t)ranks.count});
    }
    order_by_heat(&ranks, rows->items, sizeof *rows->items, compare_rows, query);
    order_arrange(rows->items, sizeof *rows->items, &ranks);
}

static bool either_has_note(const Query *query, NoteKind kind)
{
    return profile_has_note(query->profile, kind) ||
           (query->baseline && profile_has_note(query->baseline, kind));
}

CallAccuracy calls_accuracy(const Query *query)
{
    if (either_has_note(query, NOTE_CALLS_INEXACT))
        return CALLS_APPROXIMATE;
    return either_has_note(query, NOTE_CALLS_MISSED) ? CALLS_LOWER_BOUNDS : CALLS_EXACT;
}

const char *calls_claim(const Query *query)
{
    static const char *const claims[] = {[CALLS_EXACT] = "Calls are exact",
                                         [CALLS_LOWER_BOUNDS] = "Calls are lower bounds",
                                         [CALLS_APPROXIMATE] = "Calls are approximate"};
    return claims[calls_accuracy(query)];
}
