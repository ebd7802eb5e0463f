#include "runtime/python/objects.h"

#include "base/alloc.h"

enum { MOST_TYPES = 4096, BODY_READ = 16, MOST_BASES = 32, MOST_MEMBERS = 64 };

/* No header declares the locks, and 3.13 changed them between its releases. Their sizes tell the forms apart.
 */
static const struct {
    const char *name;
    uint64_t body_size; /* 0 for any */
    TypeKind kind;
} known_types[] = {
    {"_thread.lock", 24, TYPE_SEMAPHORE_LOCK},
    {"_thread.lock", 8, TYPE_MUTEX_LOCK},
    {"_thread.RLock", 32, TYPE_SEMAPHORE_RLOCK},
    {"_thread.RLock", 24, TYPE_MUTEX_RLOCK},
    {"builtin_function_or_method", 0, TYPE_BUILTIN_METHOD},
    {"method", 0, TYPE_METHOD},
    {"Condition", 0, TYPE_CONDITION},
};

void type_read_name(const Heap *heap, uint64_t type, char *name, size_t room)
{
    uint64_t text = heap_word(heap, type, heap->layout->type.name);
    name[text ? memory_read_some(heap->memory, text, name, room - 1) : 0] = '\0';
}

uint64_t type_find_base(const Heap *heap, uint64_t type, const char *name)
{
    for (int step = 0; type && step < MOST_BASES;
         step++, type = heap_word(heap, type, heap->layout->type.base)) {
        char own[32];
        type_read_name(heap, type, own, sizeof own);
        if (!strcmp(own, name))
            return type;
    }
    return 0;
}

uint32_t type_find_member(const Heap *heap, uint64_t type, const char *name)
{
    struct {
        uint64_t name, kind, offset, flags, doc;
    } member; /* PyMemberDef */
    uint64_t members = heap_word(heap, type, heap->layout->type.members);
    for (size_t i = 0;
         members && i < MOST_MEMBERS &&
         memory_read(heap->memory, members + i * sizeof member, &member, sizeof member) && member.name;
         i++) {
        char own[32] = "";
        memory_read_some(heap->memory, member.name, own, sizeof own - 1);
        if (!strcmp(own, name))
            return member.offset < SMALLEST_PAGE ? (uint32_t)member.offset : 0;
    }
    return 0;
}

static TypeKind classify(const Heap *heap, uint64_t type)
{
    char name[32];
    type_read_name(heap, type, name, sizeof name);
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        uint64_t body_size = known_types[i].body_size;
        if (!strcmp(name, known_types[i].name) &&
            (!body_size ||
             heap_word(heap, type, heap->layout->type.basic_size) == heap->layout->object.size + body_size))
            return known_types[i].kind;
    }
    return TYPE_OTHER;
}

static TypeKind kind_of(TypeKinds *types, const Heap *heap, uint64_t type)
{
    const uint64_t *known = map_find(types, type);
    if (known)
        return (TypeKind)*known;
    if (types->count == MOST_TYPES)
        map_deinit(types);
    TypeKind kind = classify(heap, type);
    *map_insert(types, type) = kind;
    return kind;
}

void objects_read(TypeKinds *types, const Heap *heap, Object *objects, size_t count)
{
    const Layout *layout = heap->layout;
    uint8_t heads[OBJECT_BATCH][LARGEST_HEAD + BODY_READ];
    MemoryRange ranges[OBJECT_BATCH] = {0};
    for (size_t i = 0; i < count; i++)
        ranges[i] = (MemoryRange){objects[i].address, layout->object.size + BODY_READ, heads[i]};
    heap_read_each(heap, ranges, count);
    for (size_t i = 0; i < count; i++) {
        Object *object = &objects[i];
        uint64_t type = field_64(heads[i], layout->object.type);
        object->kind = type && !object_is_freed(layout, heads[i]) ? kind_of(types, heap, type) : TYPE_OTHER;
        object->self = field_64(heads[i], layout->bound_self);
        object->state = field_64(heads[i], layout->object.size);
        object->owner = field_64(heads[i], layout->object.size + sizeof(uint64_t));
    }
}

Object object_read(TypeKinds *types, const Heap *heap, uint64_t address)
{
    Object object = {.address = address};
    if (address)
        objects_read(types, heap, &object, 1);
    return object;
}
