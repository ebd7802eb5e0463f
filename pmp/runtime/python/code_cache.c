#include "runtime/python/code_cache.h"

#include "base/alloc.h"
#include "runtime/python/code.h"
#include "runtime/python/line_table.h"

enum {
    MOST_MEMORY = 16 << 20,
    LARGEST_LINE_TABLE = 4 << 20,
    LINE_TABLE_HASHED = 64,
    HASH_COUNT = 3,
    SUSPECT_TICKS = 200,
};

_Static_assert((int)LONGEST_HASHED <= LARGEST_HEAD, "the hashed bytes must fit in one read");

struct CodeEntry {
    uint64_t address;
    CodeHead head;
    ContentHash hashes[HASH_COUNT];
    uint32_t fingerprint;
    const RuntimeFunction *function;
    bool is_coroutine;
    LineTable lines;
    uint64_t replaced_at, checked_at; /* ticks */
    bool intact;                      /* when last checked */
    uint32_t copy_index;              /* of the thread's own bytecode that was last met */
    uint64_t copy;
};

void code_cache_clear(CodeCache *cache)
{
    VECTOR_FOR_EACH (entry, &cache->entries)
        VECTOR_FREE(&entry->lines);
    VECTOR_FREE(&cache->entries);
    map_deinit(&cache->indexes);
    memset(cache->trust.familiar, 0, sizeof cache->trust.familiar);
    cache->memory = 0;
}

static CodeEntry *find(const CodeCache *cache, uint64_t address)
{
    const uint64_t *index = map_find(&cache->indexes, address);
    return index && *index < cache->entries.count ? cache->entries.items + *index : NULL;
}

static void suspect(CodeCache *cache, uint64_t address)
{
    size_t last = 0;
    while (last < MOST_SUSPECTS - 1 && cache->trust.suspects[last] != address)
        last++;
    memmove(cache->trust.suspects + 1, cache->trust.suspects, last * sizeof *cache->trust.suspects);
    memmove(cache->suspected_at + 1, cache->suspected_at, last * sizeof *cache->suspected_at);
    cache->trust.suspects[0] = address;
    cache->suspected_at[0] = cache->tick;
}

void code_cache_begin_tick(CodeCache *cache)
{
    cache->tick++;
    for (size_t i = 0; i < MOST_SUSPECTS; i++)
        if (cache->tick - cache->suspected_at[i] > SUSPECT_TICKS)
            cache->trust.suspects[i] = 0;
}

/* Without a serial number, equal pointers prove little: strings are freed and reused along with the code. */
static size_t hash_count(const CodeEntry *entry)
{
    return entry->head.serial ? 0 : HASH_COUNT;
}

static bool is_intact(Prefetch *prefetch, const Layout *layout, const CodeEntry *entry)
{
    const uint8_t *bytes = prefetch_read(prefetch, entry->address, layout_code_size(layout), ALONE);
    if (!bytes)
        return false;
    CodeHead head = code_head(layout, bytes);
    if (memcmp(&head, &entry->head, sizeof head) != 0)
        return false;
    for (const ContentHash *content = entry->hashes; content < entry->hashes + hash_count(entry); content++) {
        bytes = prefetch_read(prefetch, content->span.address, content->span.size, ALONE);
        if (!bytes || hash_bytes(bytes, content->span.size) != content->hash)
            return false;
    }
    return true;
}

/* The kernel's work is mostly per range, and the objects of one module lie close together. */
static void check_batch(const Heap *heap, CodeEntry *const *entries, size_t count, SpanList *spans)
{
    Prefetch prefetch;
    SpanList log;
    spans_compact(spans);
    prefetch_start(&prefetch, heap->memory, spans, &log);
    for (size_t i = 0; i < count; i++)
        entries[i]->intact = is_intact(&prefetch, heap->layout, entries[i]);
}

static void check_entries(CodeCache *cache, const Heap *heap, const RawFrame *frames, size_t depth)
{
    CodeEntry *batch[MOST_SPANS];
    SpanList spans;
    size_t count = spans.count = 0;
    for (size_t i = 0; i < depth; i++) {
        CodeEntry *entry = find(cache, frames[i].code);
        if (entry && entry->checked_at != cache->tick) {
            entry->checked_at = cache->tick;
            batch[count++] = entry;
            spans.spans[spans.count++] = (Span){entry->address, layout_code_size(heap->layout)};
            for (size_t p = 0; p < hash_count(entry); p++)
                spans.spans[spans.count++] = entry->hashes[p].span;
        }
        if (spans.count + 1 + HASH_COUNT > MOST_SPANS || (count && i + 1 == depth)) {
            check_batch(heap, batch, count, &spans);
            count = spans.count = 0;
        }
    }
}

static bool is_code_type(CodeCache *cache, const Heap *heap, uint64_t type)
{
    char name[sizeof "code"];
    if (!cache->code_type &&
        memory_read(heap->memory, heap_word(heap, type, heap->layout->type.name), name, sizeof name) &&
        !memcmp(name, "code", sizeof name))
        cache->code_type = type;
    return type && type == cache->code_type;
}

/* From 3.13 a stub, whose file is its name, runs between a class's caller and its __init__. */
static bool is_hidden(const Layout *layout, const CodeText *code)
{
    return layout->version >= PYTHON(3, 13) && code->head.name == code->head.file &&
           !strcmp(code->name, "__init__");
}

static void read_lines(const Heap *heap, const CodeText *code, CodeEntry *entry)
{
    Span table = code->line_table;
    size_t size = table.size < LARGEST_LINE_TABLE ? table.size + 1 : 1; /* with its terminator */
    uint8_t *bytes = xcalloc(size, 1);
    if (memory_read(heap->memory, table.address, bytes, size) && size > table.size)
        line_table_decode(&entry->lines, heap->layout->version, code->head.first_line, bytes, table.size);
    entry->hashes[2] =
        content_hash_of(table.address, bytes, size < LINE_TABLE_HASHED ? size : LINE_TABLE_HASHED);
    free(bytes);
}

/* Takes over the lines of `fresh`. */
static CodeEntry *store(CodeCache *cache, const CodeEntry *fresh)
{
    if (cache->memory > MOST_MEMORY)
        code_cache_clear(cache);
    CodeEntry *entry = find(cache, fresh->address);
    if (!entry) {
        code_trust_add(&cache->trust, fresh->address);
        *map_insert(&cache->indexes, fresh->address) = cache->entries.count;
        VECTOR_PUSH(&cache->entries, (CodeEntry){0});
        entry = &cache->entries.items[cache->entries.count - 1];
        cache->memory += sizeof *entry;
    }
    cache->memory += (fresh->lines.capacity - entry->lines.capacity) * sizeof(LineRun);
    VECTOR_FREE(&entry->lines);
    *entry = *fresh;
    return entry;
}

static bool read_entry(CodeCache *cache, const Heap *heap, CodeEntry *entry)
{
    CodeText code;
    uint32_t afterwards = 0;
    code_fingerprint(heap, &entry->address, 1, &entry->fingerprint);
    if (!entry->fingerprint || !code_read(heap, entry->address, &code) ||
        !is_code_type(cache, heap, code.head.type))
        return false;
    read_lines(heap, &code, entry);
    code_fingerprint(heap, &entry->address, 1, &afterwards);
    if (afterwards != entry->fingerprint) {
        VECTOR_FREE(&entry->lines);
        return false;
    }
    entry->head = code.head;
    entry->is_coroutine = code.is_coroutine;
    entry->hashes[0] = code.name_hash;
    entry->hashes[1] = code.file_hash;
    if (!is_hidden(heap->layout, &code))
        entry->function = python_names_add(cache->names, code.name, code.file, code.head.first_line);
    return true;
}

static CodeEntry *load(CodeCache *cache, const Heap *heap, uint64_t address, uint32_t former_fingerprint)
{
    CodeEntry fresh = {.address = address, .checked_at = cache->tick, .intact = true};
    bool alive = read_entry(cache, heap, &fresh);
    if (!alive || (former_fingerprint && former_fingerprint != fresh.fingerprint)) {
        suspect(cache, address);
        fresh.replaced_at = cache->tick;
    }
    return alive ? store(cache, &fresh) : NULL;
}

/* The code that the frame ran when it was walked, or NULL. */
static CodeEntry *identify(CodeCache *cache, const Heap *heap, const RawFrame *frame, bool moved_on)
{
    CodeEntry *entry = find(cache, frame->code);
    if (!frame->code)
        return NULL;
    if (!entry || (frame->fingerprint ? frame->fingerprint != entry->fingerprint : !entry->intact))
        entry = load(cache, heap, frame->code, entry ? entry->fingerprint : 0);
    if (!entry)
        return NULL;
    if (frame->fingerprint)
        return frame->fingerprint == entry->fingerprint ? entry : NULL;
    /* Nothing says whether it was replaced before the walk or since. */
    return moved_on && entry->replaced_at == cache->tick ? NULL : entry;
}

/* A free-threaded build gives each thread its own copy of the bytecode, in an array that starts with its
 * size. */
static Span find_bytecode(const Heap *heap, CodeEntry *entry, const RawFrame *frame)
{
    const Layout *layout = heap->layout;
    if (!frame->copy_index)
        return (Span){entry->address + layout->code.bytecode, entry->head.bytecode_size};
    Span copy = {entry->copy, entry->head.bytecode_size};
    if (entry->copy_index != frame->copy_index || !span_contains(copy, frame->instruction)) {
        uint64_t array = heap_word(heap, entry->address, layout->code.copies);
        entry->copy_index = frame->copy_index;
        copy.address = entry->copy = heap_word(heap, array, 8 * (1 + (int64_t)frame->copy_index));
    }
    return copy;
}

static DecodedFrame decode(const Heap *heap, CodeEntry *entry, const RawFrame *frame)
{
    DecodedFrame decoded = {
        .function = entry->function, .fingerprint = entry->fingerprint, .is_coroutine = entry->is_coroutine};
    int64_t offset = (int64_t)frame->instruction;
    if (frame->instruction == NO_INSTRUCTION)
        return decoded;
    if (heap->layout->version >= PYTHON(3, 11)) {
        decoded.bytecode = find_bytecode(heap, entry, frame);
        offset = (int64_t)(frame->instruction - decoded.bytecode.address);
        /* Between two stores, or in code that the interpreter made for itself. */
        if (offset < -2 || offset >= (int64_t)decoded.bytecode.size)
            return decoded;
    }
    decoded.line = offset < 0 ? entry->head.first_line : line_table_find(&entry->lines, (uint32_t)offset);
    return decoded;
}

void code_cache_decode(CodeCache *cache, const Heap *heap, const RawFrame *raw, size_t count, bool moved_on,
                       DecodedFrame *frames)
{
    check_entries(cache, heap, raw, count);
    for (size_t i = 0; i < count; i++) {
        CodeEntry *entry = identify(cache, heap, &raw[i], moved_on);
        frames[i] =
            entry ? decode(heap, entry, &raw[i]) : (DecodedFrame){.function = &python_unknown_function};
    }
}
