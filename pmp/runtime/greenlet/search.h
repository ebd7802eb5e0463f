/* Finding greenlets, of which there is no list, among all that the garbage collector tracks. */
#pragma once

#include "runtime/python/parked.h"

enum { GENERATIONS = 3 };

/* All zeros, with the first two set, has searched nothing. */
typedef struct {
    uint64_t generations; /* the address of the youngest's head */
    uint64_t base_type;   /* greenlet.greenlet */
    Map types;            /* to 1 for those that derive from it, and 2 for others */
    uint32_t counts[GENERATIONS];
    int64_t whole_search_due;
    Addresses nodes;
} GreenletSearch;

bool greenlet_search_recognises(GreenletSearch *search, const Heap *heap, uint64_t object);

/* Appends those that may be new since the last time, and now and then all. */
void greenlet_search_run(GreenletSearch *search, const Layout *layout, TaskMemory memory, Addresses *found);
void greenlet_search_deinit(GreenletSearch *search);
