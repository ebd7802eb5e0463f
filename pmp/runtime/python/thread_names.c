#include "runtime/python/thread_names.h"

#include "base/alloc.h"
#include "base/hash.h"

enum {
    LONGEST_NAME = 256,
    /* A quick check misses a rename only if the attributes have moved and the old name lives on. */
    MOST_QUICK_CHECKS = 15,
};

void threading_deinit(Threading *threading)
{
    VECTOR_FREE(&threading->threads);
    *threading = (Threading){0};
}

static void find_active(Threading *threading, const Heap *heap, uint64_t interpreter)
{
    const Layout *layout = heap->layout;
    uint64_t modules = heap_word(heap, interpreter, layout->interpreter.modules);
    uint64_t count = heap_word(heap, modules, layout->dict.used);
    if (count == threading->module_count)
        return;
    uint64_t module = dict_find(heap, modules, "threading").value;
    threading->module_count = module ? 0 : count; /* it may be in the middle of its import */
    if (module)
        threading->active = dict_find(heap, heap_word(heap, module, layout->module_dict), "_active").value;
}

const DictItems *threading_list_threads(Threading *threading, const Heap *heap, uint64_t interpreter,
                                        uint64_t tick)
{
    if (threading->read_at != tick) {
        threading->read_at = tick;
        if (!threading->threads.count)
            find_active(threading, heap, interpreter);
        dict_read(heap, threading->active, &threading->threads);
    }
    return &threading->threads;
}

uint64_t threading_find_thread(Threading *threading, const Heap *heap, uint64_t interpreter,
                               uint64_t thread_id, uint64_t tick)
{
    threading_list_threads(threading, heap, interpreter, tick);
    VECTOR_FOR_EACH (item, &threading->threads)
        if (item->hash == thread_id)
            return item->value;
    return 0;
}

static bool is_unchanged(const ThreadName *name, const Heap *heap)
{
    uint64_t string = 0;
    uint8_t bytes[LONGEST_HASHED];
    const MemoryRange ranges[] = {{name->slot, sizeof string, &string},
                                  {name->content_hash.span.address, name->content_hash.span.size, bytes}};
    return memory_read_ranges(heap->memory, ranges, COUNT_OF(ranges)) == COUNT_OF(ranges) &&
           string == name->string &&
           hash_bytes(bytes, name->content_hash.span.size) == name->content_hash.hash;
}

void thread_name_update(ThreadName *name, const Heap *heap, bool idle)
{
    if (idle && name->text && name->quick_checks++ < MOST_QUICK_CHECKS && is_unchanged(name, heap))
        return;
    name->quick_checks = 0;
    const char *attribute = heap->layout->version < PYTHON(3, 0) ? "_Thread__name" : "_name";
    DictItem item = dict_find_attribute(heap, name->object, attribute);
    char text[LONGEST_NAME];
    ContentHash content_hash;
    /* A string that is still in its slot afterwards was not freed while it was read. */
    if (!string_read(heap, item.value, text, sizeof text, &content_hash) ||
        heap_word(heap, item.slot, 0) != item.value)
        return;
    free(name->text);
    *name = (ThreadName){name->object, xstrdup(text), item.slot, item.value, content_hash, 0};
}
