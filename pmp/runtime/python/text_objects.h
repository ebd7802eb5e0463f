/* Reading str and bytes objects. Nothing here allocates. */
#pragma once

#include "runtime/python/heap.h"

enum { LONGEST_HASHED = 256, LONGEST_TEXT = 4096 };

/* Some of an object's content. If it still reads the same, no other object has taken the address. */
typedef struct {
    Span span;
    uint64_t hash;
} ContentHash;

ContentHash content_hash_of(uint64_t address, const uint8_t *bytes, size_t size);

/* A str as UTF-8, cut to fit `room`. What Python could not decode from a file name is bytes again.
 * `content_hash` may be NULL. */
bool string_read(const Heap *heap, uint64_t object, char *text, size_t room, ContentHash *content_hash);

/* A hash of the length of a str or bytes object, and of as much content as its first `size` bytes hold. */
uint64_t text_object_digest(const Layout *layout, const uint8_t *start, size_t size, bool is_bytes);

/* Where the content of a bytes object lies. */
bool bytes_locate(const Heap *heap, uint64_t object, Span *content);
