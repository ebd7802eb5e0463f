/* From raw frames to functions and lines. Code objects are freed and their addresses reused, so each entry
 * is checked against the target on every tick that uses it. */
#pragma once

#include "base/hash.h"
#include "runtime/python/names.h"
#include "runtime/python/walk.h"

typedef struct CodeEntry CodeEntry;

/* All zeros, with `names` set, is an empty cache. */
typedef struct {
    PythonNames *names;
    uint64_t tick;
    Map indexes; /* from an address to its place in `entries` */
    VECTOR(CodeEntry) entries;
    size_t memory;
    uint64_t code_type;
    CodeTrust trust; /* for the tracer; the newest suspect is first */
    uint64_t suspected_at[MOST_SUSPECTS];
} CodeCache;

void code_cache_begin_tick(CodeCache *cache); /* before any decoding */
void code_cache_clear(CodeCache *cache);      /* frees all that it holds */

typedef struct {
    const RuntimeFunction *function; /* NULL for a frame that Python itself hides */
    uint32_t line;
    uint32_t fingerprint; /* of its code; 0 if that is unknown */
    Span bytecode;        /* from 3.11 */
    bool is_coroutine;
} DecodedFrame;

/* `moved_on` says that the thread has run since the walk, so that its code may be gone. A frame whose code is
 * in doubt gets python_unknown_function. */
void code_cache_decode(CodeCache *cache, const Heap *heap, const RawFrame *raw, size_t count, bool moved_on,
                       DecodedFrame *frames);
