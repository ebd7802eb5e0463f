/* Reads a captured thread's stack: from its windows and, for a sleeper, from the target. */
#pragma once

#include <string.h>

#include "target/capture.h"

enum { LARGEST_CHUNK = 64 << 10 };

typedef struct {
    const Capture *capture;
    StackWindow chunk; /* the part of a sleeper's stack that was read last */
    size_t next_chunk_size;
    uint64_t used_up_to[CAPTURE_WINDOWS];
    uint64_t missed; /* the address of the last read that failed */
    uint8_t buffer[LARGEST_CHUNK];
} StackReader;

void stack_reader_start(StackReader *reader, const Capture *capture);
bool stack_reader_read_in_place(StackReader *reader, uint64_t address, uint64_t *word);

static inline bool window_read(const StackWindow *window, uint64_t address, size_t size, uint64_t *word)
{
    uint64_t offset = address - window->address;
    if (offset >= window->size || window->size - offset < size)
        return false;
    uint32_t half = 0;
    memcpy(&half, window->bytes + offset, sizeof half);
    *word = half;
    if (size == sizeof *word)
        memcpy(word, window->bytes + offset, sizeof *word);
    return true;
}

/* One word of the target's size. */
static inline bool stack_reader_read(StackReader *reader, uint64_t address, uint64_t *word)
{
    size_t size = reader->capture->registers.word_size;
    for (size_t i = 0; i < CAPTURE_WINDOWS; i++)
        if (window_read(&reader->capture->windows[i], address, size, word)) {
            if (address + size > reader->used_up_to[i])
                reader->used_up_to[i] = address + size;
            return true;
        }
    return window_read(&reader->chunk, address, size, word) ||
           stack_reader_read_in_place(reader, address, word);
}
