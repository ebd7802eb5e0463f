/* The memory of an interpreter. Whatever is read from it may be stale or garbage. */
#pragma once

#include <string.h>

#include "runtime/python/layout.h"
#include "target/memory.h"

enum { SMALLEST_PAGE = 4096 };

typedef struct {
    const Layout *layout;
    Memory memory;
} Heap;

typedef struct {
    uint64_t address, size;
} Span;

static inline bool span_contains(Span span, uint64_t address)
{
    return address - span.address < span.size;
}

/* Fields of a structure that has been copied. */
static inline uint64_t field_64(const uint8_t *bytes, size_t offset)
{
    uint64_t value = 0;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static inline uint32_t field_32(const uint8_t *bytes, size_t offset)
{
    uint32_t value = 0;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

/* The allocators put 0, or a link to the next free block, where the reference count was. No count reaches
 * bits 32 to 47, not even an immortal object's. */
static inline bool object_is_freed(const Layout *layout, const uint8_t *bytes)
{
    uint64_t count = field_64(bytes, 0);
    return !layout->free_threaded && (!count || count >> 32 & 0xffff);
}

/* The word in a field of a remote structure. 0 if `base` is 0 or unreadable, so calls can be chained. */
uint64_t heap_word(const Heap *heap, uint64_t base, int64_t offset);

/* Reads all the ranges with few system calls. One that is unreadable is filled with zeros. */
void heap_read_each(const Heap *heap, const MemoryRange *ranges, size_t count);
