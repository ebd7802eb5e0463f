/* One process's asyncio. */
#pragma once

#include "runtime/asyncio/await_chain.h"

typedef struct {
    Python *python;
    AsyncioLayout layout;
    Kinds kinds;
    uint64_t weak_set, eager_set; /* the sets that asyncio registers tasks in; 0 where a version has none */
    bool has_had_tasks;
    Map waits; /* from a RuntimeFunction to 1 + its row among the known waits, or to the row past them */
    AwaitChain chain;
    Addresses scratch;
} Asyncio;

/* Of a task of either class. */
uint64_t asyncio_coroutine_of(Asyncio *asyncio, const Heap *heap, uint64_t task);

/* Fills in what a parked task waits for. `waiter` is its future, and the chain and `trace` are its own. */
void asyncio_describe_wait(Asyncio *asyncio, const Heap *heap, uint64_t waiter, const Trace *trace,
                           TaskReading *task);
