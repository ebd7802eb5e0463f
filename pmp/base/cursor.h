/* Reads untrusted little-endian bytes. A read past the end gives zeros and sets `overrun` for good, so a
 * parser checks once, after a run of reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *next;
    size_t left;
    bool overrun;
} Cursor;

static inline Cursor cursor_over(const void *bytes, size_t size)
{
    return (Cursor){.next = bytes, .left = size};
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(Cursor *cursor, size_t size)
{
    if (size > cursor->left || !cursor->next) {
        cursor->overrun = true;
        cursor->left = 0;
        return NULL;
    }
    cursor->next += size;
    cursor->left -= size;
    return cursor->next - size;
}

/* A number of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(Cursor *cursor, size_t size)
{
    uint64_t number = 0;
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

static inline int64_t cursor_signed(Cursor *cursor, size_t size)
{
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    return (int64_t)((cursor_unsigned(cursor, size) ^ sign) - sign);
}

/* LEB128, which is also protobuf's varint. Bits past the 64th are dropped. */
static inline uint64_t cursor_varint(Cursor *cursor)
{
    uint64_t number = 0, byte = 0x80;
    for (size_t shift = 0; byte & 0x80; shift += 7) {
        byte = cursor_unsigned(cursor, 1);
        if (shift < 64)
            number |= (byte & 0x7f) << shift;
    }
    return number;
}
