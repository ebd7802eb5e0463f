#include "runtime/asyncio/kinds.h"

#include "base/alloc.h"
#include "runtime/python/objects.h"

enum { MOST_TYPES = 4096 };

/* Cython's have the built-in types' names, but keep these in slots. */
static const struct {
    const char *awaited, *code;
} compiled_members[] = {{"cr_await", "cr_code"}, {"gi_yieldfrom", "gi_code"}, {"ag_await", "ag_code"}};

/* A type counts as the first of these that it derives from. Each wrapper's first field is what it wraps. */
static const struct {
    const char *type;
    KindName name;
} known_types[] = {
    {"coroutine", KIND_COROUTINE},
    {"async_generator", KIND_COROUTINE},
    {"generator", KIND_GENERATOR},
    {"coroutine_wrapper", KIND_WRAPPER},
    {"async_generator_asend", KIND_WRAPPER},
    {"async_generator_athrow", KIND_WRAPPER},
    {"anext_awaitable", KIND_WRAPPER},
    {"_asyncio.Task", KIND_TASK},
    {"_asyncio.Future", KIND_FUTURE},
    {"Task", KIND_PYTHON_TASK},
    {"set", KIND_SET},
    {"list", KIND_LIST},
    {"int", KIND_INTEGER},
    {"NoneType", KIND_NONE},
    {"Semaphore", KIND_SEMAPHORE},
};

static Kind classify(const Heap *heap, uint64_t type)
{
    for (size_t i = 0; i < COUNT_OF(compiled_members); i++) {
        uint32_t awaited = type_find_member(heap, type, compiled_members[i].awaited);
        if (awaited)
            return (Kind){KIND_COMPILED, (uint16_t)awaited,
                          (uint16_t)type_find_member(heap, type, compiled_members[i].code)};
    }
    for (size_t i = 0; i < COUNT_OF(known_types); i++)
        if (type_find_base(heap, type, known_types[i].type))
            return (Kind){(uint16_t)known_types[i].name, (uint16_t)heap->layout->object.size, 0};
    /* aiohttp's requests are coroutines by delegation. */
    for (uint64_t base = type, step = 0; base && step < 2;
         step++, base = heap_word(heap, base, heap->layout->type.base)) {
        uint32_t inner = type_find_member(heap, base, "_coro");
        if (inner)
            return (Kind){KIND_WRAPPER, (uint16_t)inner, 0};
    }
    return (Kind){KIND_OTHER, 0, 0};
}

Kind kind_of_object(Kinds *kinds, const Heap *heap, uint64_t object)
{
    uint64_t type = object_type(heap, object);
    Kind kind = {KIND_OTHER, 0, 0};
    const uint64_t *known = map_find(kinds, type);
    if (known) {
        memcpy(&kind, known, sizeof kind);
    } else if (type) {
        if (kinds->count == MOST_TYPES)
            map_deinit(kinds);
        kind = classify(heap, type);
        memcpy(map_insert(kinds, type), &kind, sizeof kind);
    }
    return kind;
}
