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

/* A sleeper's stack of up to `likely_depth` bytes takes one read, within the size of the buffer. */
void stack_reader_start(StackReader *reader, const Capture *capture, uint64_t likely_depth);

/* Reads on in a sleeper's stack. NULL for any other thread, or if there is nothing at `address`. */
const uint8_t *stack_reader_fetch(StackReader *reader, uint64_t address, size_t size);

static inline const uint8_t *window_bytes(const StackWindow *window, uint64_t address, size_t size)
{
    uint64_t offset = address - window->address;
    return offset < window->size && window->size - offset >= size ? window->bytes + offset : NULL;
}

/* The bytes, if they are all at hand in one piece; else NULL. They live until the next read. */
static inline const uint8_t *stack_reader_peek(StackReader *reader, uint64_t address, size_t size)
{
    for (size_t i = 0; i < CAPTURE_WINDOWS; i++) {
        const uint8_t *bytes = window_bytes(&reader->capture->windows[i], address, size);
        if (bytes) {
            if (address + size > reader->used_up_to[i])
                reader->used_up_to[i] = address + size;
            return bytes;
        }
    }
    return window_bytes(&reader->chunk, address, size);
}

static inline uint64_t word_at(const uint8_t *bytes, size_t size)
{
    uint64_t word = 0;
    uint32_t half = 0;
    if (size == sizeof word)
        memcpy(&word, bytes, sizeof word);
    else
        memcpy(&half, bytes, sizeof half);
    return word | half;
}

/* One word of the target's size. */
static inline bool stack_reader_read(StackReader *reader, uint64_t address, uint64_t *word)
{
    size_t size = reader->capture->registers.word_size;
    const uint8_t *bytes = stack_reader_peek(reader, address, size);
    if (!bytes && !(bytes = stack_reader_fetch(reader, address, size)))
        return false;
    *word = word_at(bytes, size);
    return true;
}
