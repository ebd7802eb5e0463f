/* Telling apart the objects that a task can await, or wait on. */
#pragma once

#include "base/hash.h"
#include "runtime/python/heap.h"

typedef enum {
    KIND_OTHER,
    KIND_COROUTINE, /* or an asynchronous generator: suspended inside a chain, it awaits */
    KIND_GENERATOR, /* it may await, or yield by itself */
    KIND_COMPILED,  /* one of those three, from Cython */
    KIND_WRAPPER,   /* it passes each step on to the object at `inner` */
    KIND_FUTURE,
    KIND_TASK,
    KIND_PYTHON_TASK, /* of the pure Python class, which nest_asyncio and debuggers use */
    KIND_SET,
    KIND_LIST,
    KIND_INTEGER,
    KIND_NONE,
    KIND_SEMAPHORE,
} KindName;

typedef struct {
    uint16_t name;        /* a KindName */
    uint16_t inner, code; /* offsets: of what it leads to; of a compiled one's code object */
} Kind;

typedef Map Kinds; /* by the type's address */

Kind kind_of_object(Kinds *kinds, const Heap *heap, uint64_t object);
