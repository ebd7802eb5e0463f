/* Telling locks, and what leads to them, from other objects. */
#pragma once

#include "base/hash.h"
#include "runtime/python/heap.h"

/* A lock's body starts with a pointer to a sem_t, or in later releases with a PyMutex. */
typedef enum {
    TYPE_OTHER,
    TYPE_SEMAPHORE_LOCK,
    TYPE_MUTEX_LOCK,
    TYPE_SEMAPHORE_RLOCK,
    TYPE_MUTEX_RLOCK,
    TYPE_BUILTIN_METHOD,
    TYPE_METHOD,
    TYPE_CONDITION,
} TypeKind;

typedef Map TypeKinds; /* by the type's address */

typedef struct {
    uint64_t address;
    TypeKind kind;  /* TYPE_OTHER if it is unreadable or has been freed */
    uint64_t state; /* of a lock: the first word of its body */
    uint64_t self;  /* of a method */
    uint64_t owner; /* of an RLock: a pthread_t, or 0 */
} Object;

enum { OBJECT_BATCH = 64 };

/* Fills in up to OBJECT_BATCH objects from their addresses: one system call, once their types are known. */
void objects_read(TypeKinds *types, const Heap *heap, Object *objects, size_t count);
Object object_read(TypeKinds *types, const Heap *heap, uint64_t address);

/* Cut to fit `room`; empty if it is unreadable. */
void type_read_name(const Heap *heap, uint64_t type, char *name, size_t room);

/* The type itself, or the nearest that it derives from, with this name; or 0. */
uint64_t type_find_base(const Heap *heap, uint64_t type, const char *name);

/* The offset of an attribute that the type itself declares as a slot; or 0. */
uint32_t type_find_member(const Heap *heap, uint64_t type, const char *name);

static inline uint64_t object_type(const Heap *heap, uint64_t object)
{
    return heap_word(heap, object, heap->layout->object.type);
}

static inline bool type_is_lock(TypeKind kind)
{
    return kind == TYPE_SEMAPHORE_LOCK || kind == TYPE_MUTEX_LOCK;
}

static inline bool type_is_rlock(TypeKind kind)
{
    return kind == TYPE_SEMAPHORE_RLOCK || kind == TYPE_MUTEX_RLOCK;
}
