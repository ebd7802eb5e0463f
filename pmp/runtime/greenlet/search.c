#include "runtime/greenlet/search.h"

#include "target/page_cache.h"

enum {
    GENERATION_SIZE = 24, /* a list's head, a threshold and a count */
    COUNT_OFFSET = 20,
    NODE_SIZE = 16, /* just before each object */
    /* Objects are added at the end of the youngest list, and each collection moves a list to the end of the
     * next. With the usual thresholds, these many cover what one of them moves. */
    MOST_YOUNG = 4096,
    MOST_PROMOTED = 24000,
    MOST_OBJECTS = 1 << 24,
    WHOLE_SEARCH_ONE_IN = 50, /* of the time */
    MOST_TYPES = 1 << 16,
};

bool greenlet_search_recognises(GreenletSearch *search, const Heap *heap, uint64_t object)
{
    uint64_t type = object_type(heap, object);
    if (search->types.count == MOST_TYPES)
        map_deinit(&search->types);
    uint64_t *known = map_insert(&search->types, type);
    if (!*known)
        *known = type_find_base(heap, type, "greenlet.greenlet") == search->base_type ? 1 : 2;
    return *known == 1;
}

static bool search_list(GreenletSearch *search, const Layout *layout, TaskMemory memory, size_t generation,
                        RingDirection direction, size_t most, Addresses *found)
{
    const Heap heap = {layout, memory.cached};
    search->nodes.count = 0;
    uint64_t head = search->generations + generation * GENERATION_SIZE;
    if (generation == GENERATIONS && layout->version < PYTHON(3, 14)) /* a pointer lies between */
        head += head % 8 + 8;
    bool is_whole = ring_read(memory, head, direction, most, &search->nodes);
    VECTOR_FOR_EACH (node, &search->nodes)
        if (found->count < MOST_TASKS && greenlet_search_recognises(search, &heap, *node + NODE_SIZE))
            VECTOR_PUSH(found, *node + NODE_SIZE);
    return is_whole;
}

/* With a cache of its own, since the next round will not read these pages again. The list after the three is
 * that of gc.freeze. */
static void search_older(GreenletSearch *search, const Layout *layout, Memory direct, bool wholly,
                         Addresses *found)
{
    PageCache cache = {0};
    TaskMemory memory = {page_cache_refresh(&cache, direct), direct};
    for (size_t generation = !wholly; generation < GENERATIONS + (size_t)wholly; generation++)
        search_list(search, layout, memory, generation, wholly ? RING_FORWARD : RING_BACKWARD,
                    wholly ? MOST_OBJECTS : MOST_PROMOTED, found);
    page_cache_deinit(&cache);
    VECTOR_FREE(&search->nodes);
}

static bool has_collected(GreenletSearch *search, Memory memory)
{
    uint8_t heads[GENERATIONS * GENERATION_SIZE] = {0};
    memory_read(memory, search->generations, heads, sizeof heads);
    bool has_changed = false;
    for (size_t i = 1; i < GENERATIONS; i++) {
        uint32_t count = field_32(heads, i * GENERATION_SIZE + COUNT_OFFSET);
        has_changed |= count != search->counts[i];
        search->counts[i] = count;
    }
    return has_changed;
}

void greenlet_search_run(GreenletSearch *search, const Layout *layout, TaskMemory memory, Addresses *found)
{
    bool collected = has_collected(search, memory.direct);
    int64_t start = clock_now();
    if (start >= search->whole_search_due) {
        search_older(search, layout, memory.direct, true, found);
        search->whole_search_due = start + SECOND + (clock_now() - start) * WHOLE_SEARCH_ONE_IN;
        collected = true; /* so long a walk may be torn, and misses what was made meanwhile */
    }
    if (collected)
        search_older(search, layout, memory.direct, false, found);
    /* The newest objects come and go too fast to start from, unless the collector is off and the list long.
     */
    if (!search_list(search, layout, memory, 0, RING_FORWARD, MOST_YOUNG, found))
        search_list(search, layout, memory, 0, RING_BACKWARD, MOST_YOUNG, found);
}

void greenlet_search_deinit(GreenletSearch *search)
{
    map_deinit(&search->types);
    VECTOR_FREE(&search->nodes);
}
