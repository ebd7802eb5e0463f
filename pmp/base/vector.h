/* A growable array. All zeros is an empty one. Growing moves the items. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* Returns `items`, moved if need be, with room for `needed` of them. */
void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define VECTOR_RESERVE(vector, needed)                                                                       \
    ((void)((needed) > (vector)->capacity &&                                                                 \
            ((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (needed),                   \
                                           sizeof(__typeof__(*(vector)->items))))))

#define VECTOR_PUSH(vector, ...)                                                                             \
    do {                                                                                                     \
        VECTOR_RESERVE(vector, (vector)->count + 1);                                                         \
        (vector)->items[(vector)->count] = __VA_ARGS__;                                                      \
        (vector)->count++;                                                                                   \
    } while (0)

#define VECTOR_FREE(vector)                                                                                  \
    do {                                                                                                     \
        free((vector)->items);                                                                               \
        (vector)->items = NULL;                                                                              \
        (vector)->count = (vector)->capacity = 0;                                                            \
    } while (0)

/* Declares `item` as a pointer to each element in turn. */
#define VECTOR_FOR_EACH(item, vector)                                                                        \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                               \
         item && item < (vector)->items + (vector)->count; item++)
