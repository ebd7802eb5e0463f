#include "runtime/python/code.h"

#include "base/hash.h"

enum { PARTS = 3, DIGESTED_BYTES = 256, CO_COROUTINE = 0x80 };

CodeHead code_head(const Layout *layout, const uint8_t *bytes)
{
    return (CodeHead){
        .type = field_64(bytes, layout->object.type),
        .name = field_64(bytes, layout->code.name),
        .file = field_64(bytes, layout->code.file),
        .line_table = field_64(bytes, layout->code.line_table),
        .bytecode_size = layout->code.bytecode ? 2 * field_64(bytes, layout->object.size) : 0,
        .first_line = field_32(bytes, layout->code.first_line),
        .serial = layout->code.serial ? field_32(bytes, layout->code.serial) : 0,
    };
}

bool code_read(const Heap *heap, uint64_t address, CodeText *code)
{
    uint8_t bytes[LARGEST_HEAD];
    if (!memory_read(heap->memory, address, bytes, layout_code_size(heap->layout)))
        return false;
    code->head = code_head(heap->layout, bytes);
    code->is_coroutine = heap->layout->code.flags && field_32(bytes, heap->layout->code.flags) & CO_COROUTINE;
    return string_read(heap, code->head.name, code->name, sizeof code->name, &code->name_hash) &&
           string_read(heap, code->head.file, code->file, sizeof code->file, &code->file_hash) &&
           bytes_locate(heap, code->head.line_table, &code->line_table);
}

/* An object may end with its page, and the next page may be unreadable. Returns the ranges used, 1 or 2. */
static size_t request_start(uint64_t object, uint8_t *into, MemoryRange *ranges)
{
    size_t rest_of_page = SMALLEST_PAGE - object % SMALLEST_PAGE;
    size_t first = rest_of_page < DIGESTED_BYTES ? rest_of_page : DIGESTED_BYTES;
    ranges[0] = (MemoryRange){object, first, into};
    ranges[1] = (MemoryRange){object + first, DIGESTED_BYTES - first, into + first};
    return first < DIGESTED_BYTES ? 2 : 1;
}

void code_fingerprint(const Heap *heap, const uint64_t *addresses, size_t count, uint32_t *fingerprints)
{
    const Layout *layout = heap->layout;
    uint8_t heads[MOST_FINGERPRINTS][LARGEST_HEAD], starts[MOST_FINGERPRINTS][PARTS][DIGESTED_BYTES];
    MemoryRange ranges[2 * MOST_FINGERPRINTS * PARTS] = {0};
    for (size_t i = 0; i < count; i++)
        ranges[i] = (MemoryRange){addresses[i], layout_code_size(layout), heads[i]};
    heap_read_each(heap, ranges, count);
    size_t range_count = 0;
    for (size_t i = 0; i < count; i++) {
        CodeHead head = code_head(layout, heads[i]);
        const uint64_t parts[PARTS] = {head.name, head.file, head.line_table};
        for (size_t p = 0; p < PARTS && !head.serial; p++)
            range_count += request_start(parts[p], starts[i][p], ranges + range_count);
    }
    heap_read_each(heap, ranges, range_count);
    for (size_t i = 0; i < count; i++) {
        CodeHead head = code_head(layout, heads[i]);
        uint64_t hash = hash_bytes(&head, sizeof head);
        for (size_t p = 0; p < PARTS && !head.serial; p++)
            hash =
                hash_number(hash + text_object_digest(layout, starts[i][p], DIGESTED_BYTES, p == PARTS - 1));
        fingerprints[i] = head.type && !object_is_freed(layout, heads[i]) ? (uint32_t)hash | 1 : 0;
    }
}
