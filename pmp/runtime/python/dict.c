#include "runtime/python/dict.h"

#include "base/alloc.h"

enum {
    MOST_ITEMS = 1 << 18,
    LONGEST_KEY = 24,
    KEY_BATCH = 128,
    MOST_SHARED_KEYS = 64, /* whose values are read, at a system call each */
    TYPE_INLINE_VALUES = 1 << 2,
    TYPE_MANAGED_DICT = 1 << 4,
    TYPE_IS_DICT = 1 << 29,
};

/* An entry is (hash, key, value), or from 3.11 perhaps (key, value). */
typedef struct {
    uint64_t address, count;
    size_t entry_size;
} Entries;

static uint64_t type_flags(const Heap *heap, uint64_t type)
{
    return heap_word(heap, type, heap->layout->type.flags);
}

/* A keys object is a header, the indexes of the hash table, and the entries. */
static Entries locate_entries(const Heap *heap, uint64_t keys)
{
    uint8_t head[40];
    if (!memory_read(heap->memory, keys, head, sizeof head))
        return (Entries){0};
    if (heap->layout->version >= PYTHON(3, 11)) {
        unsigned log2_index_bytes = head[9] & 31, only_str_keys = head[10];
        return (Entries){keys + 32 + ((uint64_t)1 << log2_index_bytes), field_64(head, 24),
                         only_str_keys ? 16 : 24};
    }
    uint64_t size = field_64(head, 8), index_size = 1 + (size > 0xff) + 2 * (uint64_t)(size > 0xffff);
    return (Entries){keys + 40 + size * index_size, field_64(head, 32), 24};
}

/* `values` is the separate array of an instance that shares its keys, or 0. */
static void read_items(const Heap *heap, Entries entries, uint64_t values, DictItems *items)
{
    if (!entries.count || entries.count > MOST_ITEMS)
        return;
    uint8_t *bytes = xmalloc(entries.count * entries.entry_size);
    if (!memory_read(heap->memory, entries.address, bytes, entries.count * entries.entry_size))
        entries.count = 0;
    for (size_t i = 0; i < entries.count; i++) {
        size_t end = (i + 1) * entries.entry_size;
        DictItem item = {.hash = entries.entry_size == 24 ? field_64(bytes, end - 24) : 0,
                         .key = field_64(bytes, end - 16),
                         .value = field_64(bytes, end - 8),
                         .slot = values ? values + 8 * i : entries.address + end - 8};
        if (item.key && (item.value || values))
            VECTOR_PUSH(items, item);
    }
    free(bytes);
}

/* From 3.13 the array has a header. */
static uint64_t first_value(const Layout *layout, uint64_t values)
{
    return values && layout->version >= PYTHON(3, 13) ? values + 8 : values;
}

void dict_read_first(const Heap *heap, uint64_t dict, size_t most, DictItems *items)
{
    const Layout *layout = heap->layout;
    uint8_t head[LARGEST_HEAD] = {0};
    items->count = 0;
    if (!memory_read(heap->memory, dict, head, layout->dict.values + 8) ||
        !(type_flags(heap, field_64(head, layout->object.type)) & TYPE_IS_DICT))
        return;
    uint64_t keys = field_64(head, layout->dict.keys), values = field_64(head, layout->dict.values);
    bool is_old = layout->version < PYTHON(3, 0); /* its two fields are the mask and the table */
    Entries entries = is_old ? (Entries){values, keys + 1, 24} : locate_entries(heap, keys);
    entries.count = entries.count < most ? entries.count : most;
    read_items(heap, entries, is_old ? 0 : first_value(layout, values), items);
}

void dict_read(const Heap *heap, uint64_t dict, DictItems *items)
{
    dict_read_first(heap, dict, SIZE_MAX, items);
}

/* Frees `items`. */
static DictItem pick(const Heap *heap, DictItems *items, const char *name)
{
    const Layout *layout = heap->layout;
    uint64_t text_offset = layout->version < PYTHON(3, 0) ? layout->bytes_data : layout->unicode.ascii_data;
    size_t size = strnlen(name, LONGEST_KEY - 1) + 1;
    DictItem found = {0};
    for (size_t first = 0; first < items->count && !found.key; first += KEY_BATCH) {
        char texts[KEY_BATCH][LONGEST_KEY];
        MemoryRange ranges[KEY_BATCH];
        size_t count = items->count - first < KEY_BATCH ? items->count - first : KEY_BATCH;
        for (size_t i = 0; i < count; i++)
            ranges[i] = (MemoryRange){items->items[first + i].key + text_offset, size, texts[i]};
        heap_read_each(heap, ranges, count);
        for (size_t i = 0; i < count; i++)
            if (!memcmp(texts[i], name, size))
                found = items->items[first + i];
    }
    VECTOR_FREE(items);
    found.value = heap_word(heap, found.slot, 0);
    return found;
}

DictItem dict_find(const Heap *heap, uint64_t dict, const char *name)
{
    DictItems items = {0};
    dict_read(heap, dict, &items);
    return pick(heap, &items, name);
}

uint64_t dict_find_global(const Heap *heap, uint64_t modules, const char *module, const char *name)
{
    uint64_t globals = heap_word(heap, dict_find(heap, modules, module).value, heap->layout->module_dict);
    return globals ? dict_find(heap, globals, name).value : 0;
}

/* From 3.11 an instance has only an array of values, until something asks for its dictionary. Returns that
 * array; or 0, and sets `dict`. */
static uint64_t locate_managed(const Heap *heap, uint64_t instance, uint64_t type, uint64_t *dict)
{
    const Layout *layout = heap->layout;
    *dict = heap_word(heap, instance, layout->free_threaded ? -8 : -24);
    if (layout->version == PYTHON(3, 11))
        return *dict ? 0 : heap_word(heap, instance, -32);
    if (layout->version == PYTHON(3, 12))
        return *dict & 1 ? *dict + 1 : 0;
    if (*dict || !(type_flags(heap, type) & TYPE_INLINE_VALUES))
        return 0;
    return instance + heap_word(heap, type, layout->type.basic_size);
}

static void read_attributes(const Heap *heap, uint64_t instance, DictItems *items)
{
    const Layout *layout = heap->layout;
    uint64_t type = heap_word(heap, instance, layout->object.type), dict = 0, values = 0;
    if (layout->version >= PYTHON(3, 11) && type_flags(heap, type) & TYPE_MANAGED_DICT)
        values = locate_managed(heap, instance, type, &dict);
    else
        dict = heap_word(heap, instance, (int64_t)heap_word(heap, type, layout->type.dict_offset));
    if (values)
        read_items(heap, locate_entries(heap, heap_word(heap, type, layout->type.shared_keys)),
                   first_value(layout, values), items);
    else
        dict_read(heap, dict, items);
}

DictItem dict_find_attribute(const Heap *heap, uint64_t instance, const char *name)
{
    DictItems items = {0};
    read_attributes(heap, instance, &items);
    return pick(heap, &items, name);
}

/* Frees `items`. */
static DictItem pick_value(const Heap *heap, DictItems *items, uint64_t value)
{
    DictItem found = {0};
    for (size_t i = 0; i < items->count && !found.key; i++) {
        DictItem item = items->items[i];
        if (!item.value && i < MOST_SHARED_KEYS)
            item.value = heap_word(heap, item.slot, 0);
        if (item.value == value)
            found = item;
    }
    VECTOR_FREE(items);
    return found;
}

DictItem dict_find_value(const Heap *heap, uint64_t dict, uint64_t value)
{
    DictItems items = {0};
    dict_read(heap, dict, &items);
    return pick_value(heap, &items, value);
}

DictItem dict_find_attribute_value(const Heap *heap, uint64_t instance, uint64_t value)
{
    DictItems items = {0};
    read_attributes(heap, instance, &items);
    return pick_value(heap, &items, value);
}
