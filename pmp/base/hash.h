/* Hashing, and a map from one 64-bit number to another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_number(uint64_t number)
{
    number = (number ^ (number >> 32)) * 0x9e3779b97f4a7c15U;
    return number ^ (number >> 29);
}

/* The next of a series of random numbers. Any `state` will do as a seed. */
static inline uint64_t hash_next_random(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15U;
    return hash_number(hash_number(*state));
}

uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

typedef struct {
    uint64_t key, value;
    bool used;
} MapSlot;

/* All zeros is an empty map. To visit every entry, walk the `capacity` slots that are `used`. */
typedef struct {
    MapSlot *slots;
    size_t count, capacity;
} Map;

/* Both pointers live until the map next changes. A value that map_insert creates is 0. */
uint64_t *map_find(const Map *map, uint64_t key);
uint64_t *map_insert(Map *map, uint64_t key);
void map_remove(Map *map, uint64_t key);
void map_deinit(Map *map); /* leaves it empty and usable */

/* For a map whose values are pointers. NULL if the key is absent. */
static inline void *map_find_pointer(const Map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? (void *)(uintptr_t)*value : NULL;
}
