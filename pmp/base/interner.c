#include "base/interner.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"

static uint32_t *slot_for(const Interner *interner, const void *bytes, size_t size, uint32_t hash)
{
    size_t mask = interner->slot_count - 1;
    for (size_t index = hash & mask;; index = (index + 1) & mask) {
        uint32_t *slot = &interner->slots[index];
        if (!*slot)
            return slot;
        const Interned *entry = &interner->entries.items[*slot - 1];
        if (entry->hash == hash && entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
            return slot;
    }
}

static void grow(Interner *interner)
{
    free(interner->slots);
    interner->slot_count = interner->slot_count ? 2 * interner->slot_count : 16;
    interner->slots = xcalloc(interner->slot_count, sizeof *interner->slots);
    size_t mask = interner->slot_count - 1;
    for (uint32_t id = 0; id < interner->entries.count; id++) {
        size_t index = interner->entries.items[id].hash & mask;
        while (interner->slots[index])
            index = (index + 1) & mask;
        interner->slots[index] = id + 1;
    }
}

uint32_t interner_add(Interner *interner, const void *bytes, size_t size)
{
    if (2 * (interner->entries.count + 1) > interner->slot_count)
        grow(interner);
    uint32_t hash = (uint32_t)hash_bytes(bytes, size);
    uint32_t *slot = slot_for(interner, bytes, size, hash);
    if (!*slot) {
        char *copy = arena_allocate(&interner->arena, size + 1);
        if (size)
            memcpy(copy, bytes, size);
        copy[size] = '\0';
        VECTOR_PUSH(&interner->entries, (Interned){copy, (uint32_t)size, hash});
        *slot = (uint32_t)interner->entries.count;
    }
    return *slot - 1;
}

bool interner_find(const Interner *interner, const void *bytes, size_t size, uint32_t *id)
{
    uint32_t found =
        interner->slot_count ? *slot_for(interner, bytes, size, (uint32_t)hash_bytes(bytes, size)) : 0;
    if (found)
        *id = found - 1;
    return found != 0;
}

const char *interner_add_string(Interner *interner, const char *text)
{
    return interner_bytes(interner, interner_add(interner, text, strlen(text)));
}

size_t interner_memory(const Interner *interner)
{
    return interner->arena.total_size + interner->entries.capacity * sizeof(Interned) +
           interner->slot_count * sizeof *interner->slots;
}

void interner_deinit(Interner *interner)
{
    VECTOR_FREE(&interner->entries);
    free(interner->slots);
    arena_deinit(&interner->arena);
    *interner = (Interner){0};
}
