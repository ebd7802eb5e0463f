/* Turns a stack of frames into the items that the selection shows. */
#include "query/shape.h"

#include <string.h>

#include "base/alloc.h"

#define EXTEND(vector, wanted, ...)                                                                          \
    while ((vector)->count < (wanted))                                                                       \
    VECTOR_PUSH(vector, __VA_ARGS__)

void shape_prepare(Side *side)
{
    size_t functions = profile_function_count(side->profile), frames = profile_frame_count(side->profile);
    size_t samples = profile_sample_count(side->profile);
    VECTOR_RESERVE(&side->samples, samples);
    EXTEND(&side->function_items, functions, NO_ID);
    EXTEND(&side->frame_codes, frames, 0);
    EXTEND(&side->wait_classes, samples, 0);
    EXTEND(&side->samples, samples, (SampleState){.shape = NO_ID});
}

bool shape_admits_state(const Query *query, const Side *side, const SampleKey *key)
{
    const Selection *selection = &query->cache->selection;
    return (!selection->states || selection->states & 1U << key->state) &&
           (!selection->cpu || selection->cpu == key->cpu) &&
           (selection->gil == GIL_UNRELATED || selection->gil == key->gil) &&
           (!selection->only_object ||
            selection->only_object == hash_text(profile_string(side->profile, key->object)));
}

bool shape_admits(const Query *query, const Side *side, const SampleKey *key)
{
    return side->threads.items[key->thread].admitted && shape_admits_state(query, side, key);
}

WaitClass shape_wait_class(Side *side, SampleId id)
{
    uint8_t *class = &side->wait_classes.items[id];
    if (!*class)
        *class = (uint8_t)(1 + idle_classify(&side->traits, side->profile,
                                             profile_sample(side->profile, id, NULL)));
    return (WaitClass)(*class - 1);
}

bool shape_hides_idle(const Query *query, Side *side, SampleId id)
{
    return query->cache->selection.no_idle && shape_wait_class(side, id) == WAIT_IDLE;
}

const FrameId *shape_frames(const Query *query, Side *side, const SampleKey *key, size_t *depth)
{
    const FrameId *own = profile_stack(side->profile, key->stack, depth);
    if (!query->cache->selection.blame || !key->blame)
        return own;
    size_t more = 0;
    const FrameId *holders = profile_stack(side->profile, key->blame - 1, &more);
    VECTOR_RESERVE(&side->blamed, more + *depth + 1);
    memcpy(side->blamed.items, holders, more * sizeof *own);
    memcpy(side->blamed.items + more, own, *depth * sizeof *own);
    *depth += more;
    return side->blamed.items;
}

unsigned shape_verdict(const Query *query, ItemId id)
{
    ItemFacts *facts = &query->cache->facts.items[id];
    if (!facts->verdict)
        facts->verdict = (uint8_t)(filter_judge(&query->cache->filter, &query->items.items[id]) | CODE_KNOWN);
    return facts->verdict;
}

static uint32_t encode_frame(Query *query, Side *side, FrameId id)
{
    const Frame *frame = profile_frame(side->profile, id);
    if (!selection_shows_frame(&query->cache->selection, side->profile, frame))
        return side->frame_codes.items[id] = CODE_HIDDEN;
    ItemId item = items_for_frame(query, side, frame);
    return side->frame_codes.items[id] = item << CODE_BITS | shape_verdict(query, item);
}

/* Stands in for a stack that has no frame in this reading, so that its samples still count. */
static uint32_t encode_empty_stack(Query *query)
{
    ItemId item = items_for_marker(query, selection_empty_label(&query->cache->selection));
    return item << CODE_BITS | shape_verdict(query, item);
}

bool shape_stack(Query *query, Side *side, const SampleKey *key, ItemIds *shaped)
{
    QueryCache *cache = query->cache;
    size_t depth = 0, shown = 0, most = cache->selection.depth ? cache->selection.depth : SIZE_MAX;
    const FrameId *frames = shape_frames(query, side, key, &depth);
    VECTOR_RESERVE(shaped, shaped->count + depth + 1 + MOST_ROOTS);
    ItemId *items = shaped->items + shaped->count;
    const uint32_t *frame_codes = side->frame_codes.items;
    size_t enough = cache->filter.focus.text || cache->filter.ignore.text ? SIZE_MAX : most;
    uint32_t seen = 0;
    for (size_t i = 0; i < depth && shown < enough; i++) {
        uint32_t code =
            frame_codes[frames[i]] ? frame_codes[frames[i]] : encode_frame(query, side, frames[i]);
        seen |= code;
        items[shown] = code >> CODE_BITS;
        shown += code_is_shown(code);
    }
    if (!(seen & CODE_KNOWN)) {
        seen = encode_empty_stack(query);
        items[0] = seen >> CODE_BITS;
        shown = code_is_shown(seen);
    }
    shaped->count += shown < most ? shown : most;
    return shown && !(seen & VERDICT_IGNORED) && (!cache->filter.focus.text || seen & VERDICT_FOCUSED);
}

void shape_forget(QueryCache *cache)
{
    cache->pool.count = cache->shapes.count = 0;
    cache->shapes_read_alike = false;
    if (cache->shape_slots)
        memset(cache->shape_slots, 0, cache->shape_slot_count * sizeof(ShapeSlot));
}

static uint32_t slot_hash(const Shape *shape)
{
    return (uint32_t)(shape->label_key >> 32);
}

static void grow_slots(QueryCache *cache)
{
    free(cache->shape_slots);
    cache->shape_slot_count = cache->shape_slot_count ? 2 * cache->shape_slot_count : 4 * SHAPE_BATCH;
    cache->shape_slots = xcalloc(cache->shape_slot_count, sizeof(ShapeSlot));
    size_t mask = cache->shape_slot_count - 1;
    for (uint32_t i = 0; i < cache->shapes.count; i++) {
        uint32_t hash = slot_hash(&cache->shapes.items[i]);
        size_t place = hash & mask;
        while (cache->shape_slots[place].shape)
            place = (place + 1) & mask;
        cache->shape_slots[place] = (ShapeSlot){i + 1, hash};
    }
}

static uint32_t intern_shape(QueryCache *cache, Shape shape, const ItemId *items)
{
    size_t size = shape.depth * sizeof *items;
    uint32_t hash = slot_hash(&shape);
    size_t mask = cache->shape_slot_count - 1, place = hash & mask;
    for (; cache->shape_slots[place].shape; place = (place + 1) & mask) {
        const Shape *known = &cache->shapes.items[cache->shape_slots[place].shape - 1];
        if (cache->shape_slots[place].hash != hash || known->label_key != shape.label_key)
            continue;
        if (known->depth == shape.depth && !memcmp(cache->pool.items + known->offset, items, size))
            return cache->shape_slots[place].shape - 1;
        cache->shapes_read_alike = true;
    }
    shape.offset = cache->pool.count;
    cache->pool.count += shape.depth;
    VECTOR_RESERVE(&cache->pool, cache->pool.count);
    memcpy(cache->pool.items + shape.offset, items, size);
    VECTOR_PUSH(&cache->shapes, shape);
    cache->shape_slots[place] = (ShapeSlot){(uint32_t)cache->shapes.count, hash};
    return (uint32_t)cache->shapes.count - 1;
}

/* The labels' keys are well mixed already, so one multiplication a frame is enough. */
static Key label_key_of(const QueryCache *cache, const ItemId *items, size_t depth)
{
    Key key = 0;
    for (size_t i = 0; i < depth; i++)
        key = (key << 23 | key >> 41) * 0x9e3779b97f4a7c15U + cache->label_keys.items[items[i]];
    return key_extend(key, depth);
}

/* False if the patterns leave the sample out. */
static bool draft_shape(Query *query, Side *side, SampleId id, Shape *shape)
{
    QueryCache *cache = query->cache;
    ItemIds *drafts = &cache->drafts;
    *shape = (Shape){.offset = drafts->count, .group = side->samples.items[id].group, .path = NO_ID};
    if (!shape_stack(query, side, profile_sample(side->profile, id, NULL), drafts))
        return false;
    for (size_t i = 0; shape->group != NO_ID && i < cache->facts.items[shape->group].root_count; i++)
        drafts->items[drafts->count++] = cache->facts.items[shape->group].roots[i];
    shape->depth = (uint32_t)(drafts->count - shape->offset);
    shape->label_key = label_key_of(cache, drafts->items + shape->offset, shape->depth);
    return true;
}

void shape_samples(Query *query, Side *side, const SampleId *ids, size_t count)
{
    QueryCache *cache = query->cache;
    if (2 * (cache->shapes.count + SHAPE_BATCH) > cache->shape_slot_count)
        grow_slots(cache);
    Shape shapes[SHAPE_BATCH];
    cache->drafts.count = 0;
    for (size_t i = 0; i < count; i++)
        if (draft_shape(query, side, ids[i], &shapes[i]))
            __builtin_prefetch(&cache->shape_slots[slot_hash(&shapes[i]) & (cache->shape_slot_count - 1)]);
    for (size_t i = 0; i < count; i++)
        side->samples.items[ids[i]].shape =
            shapes[i].depth ? intern_shape(cache, shapes[i], cache->drafts.items + shapes[i].offset)
                            : SHAPE_REJECTED;
}
