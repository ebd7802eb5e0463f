/* Stores each distinct run of bytes once and numbers them from 0. All zeros is an empty interner.
 *
 * Stored bytes never move, are 8-byte aligned, and are followed by a NUL, so strings can be used in place.
 * A struct used as a key must have no padding, or be zeroed first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/vector.h"

typedef struct {
    const void *bytes;
    uint32_t size, hash;
} Interned;

typedef struct {
    VECTOR(Interned) entries; /* by id */
    uint32_t *slots;          /* id + 1, or 0 when free */
    size_t slot_count;
    Arena arena;
} Interner;

/* New bytes get the id `entries.count` had before the call. */
uint32_t interner_add(Interner *interner, const void *bytes, size_t size);
bool interner_find(const Interner *interner, const void *bytes, size_t size, uint32_t *id);
const char *interner_add_string(Interner *interner, const char *text); /* returns the stored copy */
size_t interner_memory(const Interner *interner);
void interner_deinit(Interner *interner); /* leaves it empty and usable */

static inline const void *interner_bytes(const Interner *interner, uint32_t id)
{
    return interner->entries.items[id].bytes;
}

static inline size_t interner_size(const Interner *interner, uint32_t id)
{
    return interner->entries.items[id].size;
}
