#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { SMALLEST_CHUNK = 1 << 10, LARGEST_CHUNK = 1 << 20 };

struct ArenaChunk {
    ArenaChunk *older;
    size_t size;
    uint8_t bytes[];
};

void *arena_allocate(Arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->chunk || size > arena->chunk->size - arena->used) {
        size_t room = arena->total_size < LARGEST_CHUNK ? arena->total_size + SMALLEST_CHUNK : LARGEST_CHUNK;
        if (room < size)
            room = size;
        ArenaChunk *chunk = xmalloc(sizeof *chunk + room);
        chunk->older = arena->chunk;
        chunk->size = room;
        arena->chunk = chunk;
        arena->used = 0;
        arena->total_size += room;
    }
    arena->used += size;
    return arena->chunk->bytes + arena->used - size;
}

void arena_deinit(Arena *arena)
{
    while (arena->chunk) {
        ArenaChunk *older = arena->chunk->older;
        free(arena->chunk);
        arena->chunk = older;
    }
    *arena = (Arena){0};
}

const char *arena_copy_text(Arena *arena, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(arena_allocate(arena, size), text, size);
}
