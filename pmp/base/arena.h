/* Many small blocks that never move and are freed together. All zeros is an empty arena. */
#pragma once

#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

typedef struct {
    ArenaChunk *chunk;
    size_t used;       /* of the newest chunk */
    size_t total_size; /* bytes taken from the system */
} Arena;

void *arena_allocate(Arena *arena, size_t size); /* 8-byte aligned, not zeroed */
const char *arena_copy_text(Arena *arena, const char *text);
void arena_deinit(Arena *arena); /* leaves it empty and usable */
