#include "python/code.h"

#include "base/hash.h"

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

/* The allocators put 0, or a link to the next free block, where the reference count was. No count reaches bits 32
 * to 47, not even an immortal object's. */
static bool is_freed(const Layout *layout, const uint8_t *bytes)
{
    uint64_t count = field_64(bytes, 0);
    return !layout->free_threaded && (!count || count >> 32 & 0xffff);
}

static bool read_live_head(const Heap *heap, uint64_t address, CodeHead *head)
{
    uint8_t bytes[LARGEST_HEAD];
    if (!memory_read(heap->tid, address, bytes, layout_code_size(heap->layout)))
        return false;
    *head = code_head(heap->layout, bytes);
    return !is_freed(heap->layout, bytes);
}

bool code_read(const Heap *heap, uint64_t address, CodeText *code)
{
    CodeHead after;
    if (!read_live_head(heap, address, &code->head) ||
        !string_read(heap, code->head.name, code->name, sizeof code->name, &code->name_proof) ||
        !string_read(heap, code->head.file, code->file, sizeof code->file, &code->file_proof) ||
        !bytes_locate(heap, code->head.line_table, &code->line_table) ||
        !read_live_head(heap, address, &after) || memcmp(&after, &code->head, sizeof after) != 0)
        return false;
    const uint64_t parts[] = {code->name_proof.hash, code->file_proof.hash, code->line_table.size,
                              code->head.first_line};
    code->fingerprint = (uint32_t)hash_bytes(parts, sizeof parts) | 1;
    return true;
}
