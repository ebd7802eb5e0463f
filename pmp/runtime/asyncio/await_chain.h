/* A suspended task's stack: its coroutine, the one that this awaits, and so on. */
#pragma once

#include "runtime/asyncio/kinds.h"
#include "runtime/asyncio/layout.h"
#include "runtime/python/parked.h"

typedef enum { CHAIN_SUSPENDED, CHAIN_EXECUTING, CHAIN_FINISHED, CHAIN_OPAQUE, CHAIN_TORN } ChainState;

typedef struct {
    RawFrames frames; /* leaf first */
    uint64_t root;    /* the outermost frame of Python code; or 0 */
    bool is_cut;      /* its leaf end is missing */
} AwaitChain;

/* Replaces the chain. Of one that is executing, only `root` is of use. */
ChainState await_chain_read(const AsyncioLayout *layout, Kinds *kinds, const Heap *heap, uint64_t coroutine,
                            AwaitChain *chain);
