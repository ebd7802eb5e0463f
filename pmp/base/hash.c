#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t hash = size, word = 0;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_number(hash + word);
    }
    for (word = 0; size; size--) /* a memcpy of part of a word stalls the read that follows */
        word = word << 8 | next[size - 1];
    return hash_number(hash_number(hash + word));
}

static size_t home_of(const Map *map, uint64_t key)
{
    return hash_number(hash_number(key)) & (map->capacity - 1);
}

static MapSlot *slot_for(const Map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->slots[index].used && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

static void grow(Map *map)
{
    Map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].used)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint64_t *map_find(const Map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    MapSlot *slot = slot_for(map, key);
    return slot->used ? &slot->value : NULL;
}

uint64_t *map_insert(Map *map, uint64_t key)
{
    if (4 * (map->count + 1) > 3 * map->capacity)
        grow(map);
    MapSlot *slot = slot_for(map, key);
    if (!slot->used) {
        *slot = (MapSlot){.key = key, .used = true};
        map->count++;
    }
    return &slot->value;
}

void map_remove(Map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(slot_for(map, key) - map->slots);
    /* Pull back each later entry that the hole would cut off from its home. */
    for (size_t next = (hole + 1) & mask; map->slots[next].used; next = (next + 1) & mask) {
        if (((next - home_of(map, map->slots[next].key)) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].used = false;
    map->count--;
}

void map_deinit(Map *map)
{
    free(map->slots);
    *map = (Map){0};
}
