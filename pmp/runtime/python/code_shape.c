#include "runtime/python/code_shape.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "runtime/python/text_objects.h"

enum {
    MOST_MEMORY = 4 << 20,
    MOST_SLOTS = 1 << 16,
    LONGEST_TABLE = 1 << 16,
    MOST_NAMES = 4096,
    NAME_BATCH = 128,
    DEEPEST_NESTING = 128,
};

void code_shapes_clear(CodeShapes *cache)
{
    VECTOR_FOR_EACH (shape, &cache->shapes)
        VECTOR_FREE(&shape->handlers);
    VECTOR_FREE(&cache->shapes);
    map_deinit(&cache->indexes);
    cache->memory = 0;
}

/* Six bits a byte, the highest first; the seventh says that more follow. */
static uint32_t read_number(Cursor *table)
{
    uint32_t number = 0, byte = 0;
    do {
        byte = (uint32_t)cursor_unsigned(table, 1);
        number = number << 6 | (byte & 63);
    } while (byte & 64);
    return number;
}

void code_shape_decode_handlers(CodeShape *shape, const uint8_t *table, size_t size)
{
    for (Cursor cursor = cursor_over(table, size); cursor.left;) {
        uint32_t start = read_number(&cursor), length = read_number(&cursor);
        uint32_t target = read_number(&cursor), depth_and_flag = read_number(&cursor);
        VECTOR_PUSH(&shape->handlers,
                    (Handler){start, length, target, depth_and_flag >> 1, depth_and_flag & 1});
    }
}

static void read_handlers(const Heap *heap, uint64_t table, CodeShape *shape)
{
    Span content;
    if (!bytes_locate(heap, table, &content) || !content.size || content.size > LONGEST_TABLE)
        return;
    uint8_t *bytes = xmalloc(content.size);
    if (memory_read(heap->memory, content.address, bytes, content.size))
        code_shape_decode_handlers(shape, bytes, content.size);
    free(bytes);
}

/* True when in doubt. */
static bool names_release(const Heap *heap, uint64_t names)
{
    static const char wanted[] = "release";
    const Layout *layout = heap->layout;
    uint64_t total = heap_word(heap, names, layout->object.size);
    if (total > MOST_NAMES)
        return true;
    for (size_t first = 0; first < total; first += NAME_BATCH) {
        uint64_t strings[NAME_BATCH];
        char texts[NAME_BATCH][sizeof wanted];
        MemoryRange ranges[NAME_BATCH];
        size_t count = total - first < NAME_BATCH ? total - first : NAME_BATCH;
        if (!memory_read(heap->memory, names + layout->tuple_items + 8 * first, strings, 8 * count))
            return true;
        for (size_t i = 0; i < count; i++)
            ranges[i] = (MemoryRange){strings[i] + layout->unicode.ascii_data, sizeof wanted, texts[i]};
        heap_read_each(heap, ranges, count);
        for (size_t i = 0; i < count; i++)
            if (!memcmp(texts[i], wanted, sizeof wanted))
                return true;
    }
    return false;
}

static CodeShape read_shape(const Heap *heap, uint64_t code)
{
    const Layout *layout = heap->layout;
    uint8_t head[LARGEST_HEAD];
    if (!memory_read(heap->memory, code, head, layout_code_size(layout)))
        return (CodeShape){0};
    CodeShape shape = {.local_count = layout->code.local_count ? field_32(head, layout->code.local_count) : 0,
                       .stack_size = field_32(head, layout->code.stack_size)};
    if (shape.local_count > MOST_SLOTS || shape.stack_size > MOST_SLOTS)
        return (CodeShape){0};
    shape.may_release = names_release(heap, field_64(head, layout->code.names));
    if (layout->code.exception_table)
        read_handlers(heap, field_64(head, layout->code.exception_table), &shape);
    return shape;
}

const CodeShape *code_shapes_find(CodeShapes *cache, const Heap *heap, uint64_t code, uint32_t fingerprint)
{
    uint64_t key = hash_number(code) ^ fingerprint;
    const uint64_t *index = map_find(&cache->indexes, key);
    if (index)
        return &cache->shapes.items[*index];
    if (cache->memory > MOST_MEMORY)
        code_shapes_clear(cache);
    CodeShape shape = read_shape(heap, code);
    cache->memory += sizeof shape + sizeof(MapSlot) + shape.handlers.capacity * sizeof(Handler);
    *map_insert(&cache->indexes, key) = cache->shapes.count;
    VECTOR_PUSH(&cache->shapes, shape);
    return &cache->shapes.items[cache->shapes.count - 1];
}

static const Handler *handler_at(const CodeShape *shape, uint64_t offset)
{
    VECTOR_FOR_EACH (handler, &shape->handlers)
        if (offset - handler->start < handler->size)
            return handler;
    return NULL;
}

/* The table has only the innermost handler of each instruction. A handler's own code leads to the next one
 * out, but first to its own cleanup, which is deeper and has not begun. */
size_t code_shape_cleanup_depths(const CodeShape *shape, uint64_t offset, uint32_t *depths, size_t room)
{
    size_t count = 0;
    uint32_t live = UINT32_MAX;
    const Handler *handler = handler_at(shape, offset);
    for (size_t step = 0; handler && step < DEEPEST_NESTING && count < room; step++) {
        live = handler->depth < live ? handler->depth : live;
        if (handler->cleans_up && handler->depth == live)
            depths[count++] = handler->depth;
        handler = handler_at(shape, handler->target);
    }
    return count;
}
