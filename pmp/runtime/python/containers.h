/* Reading what lists, tuples and sets hold, and C's circular lists. */
#pragma once

#include "runtime/python/heap.h"
#include "runtime/tasks.h"

/* These append the first `most` items, and return how many there are in all. The caller knows the type. */
size_t list_read(const Heap *heap, uint64_t list, size_t most, Addresses *items);
size_t set_read(const Heap *heap, uint64_t set, size_t most, Addresses *items);

/* A node is two words, `next` and `previous`, with flags in their low bits. */
typedef enum { RING_FORWARD, RING_BACKWARD } RingDirection;

/* Appends up to `most` nodes of the circular list around `head`, which may be changing. Some may come twice.
 * Returns whether it came round to the head. */
bool ring_read(TaskMemory memory, uint64_t head, RingDirection direction, size_t most, Addresses *nodes);
