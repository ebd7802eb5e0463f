/* An object as Python would print it, cut to a line. It calls nothing in the target, so other types than the
 * common built-in ones only give their name and address. */
#pragma once

#include "runtime/python/heap.h"

enum { LONGEST_VALUE = 100 }; /* bytes, before the "..." */

typedef struct {
    char text[LONGEST_VALUE + sizeof "..."];
    size_t length;
    bool is_cut;
} ValueText;

/* "?" stands for whatever cannot be read. */
ValueText value_text(const Heap *heap, uint64_t object);
