/* From raw frames to functions and lines. Code objects are freed and their addresses reused, so each entry
 * is checked against the target on every tick that uses it. */
#pragma once

#include "base/hash.h"
#include "python/walk.h"

typedef struct CodeEntry CodeEntry;

/* All zeros, with `names` set, is an empty cache. */
typedef struct {
    PythonNames *names;
    uint64_t tick; /* the owner advances it; never 0 when decoding */
    Map indexes;   /* from an address to its place in `entries` */
    VECTOR(CodeEntry) entries;
    size_t memory;
    uint64_t code_type;
    uint64_t suspects[MOST_SUSPECTS]; /* newest first */
    uint64_t suspected_at[MOST_SUSPECTS];
} CodeCache;

void code_cache_clear(CodeCache *cache); /* frees all that it holds */

typedef struct {
    const PythonFunction *function; /* NULL for a frame that Python itself hides */
    uint32_t line;
    Span bytecode; /* from 3.11 */
} DecodedFrame;

/* `moved_on` says that the thread has run since the walk, so that its code may be gone. A frame whose code is
 * in doubt gets python_unknown_function. */
void code_cache_decode(CodeCache *cache, const Heap *heap, const Walk *walk, bool moved_on,
                       DecodedFrame *frames);

/* The addresses whose code the tracer should fingerprint, up to the first 0. */
void code_cache_list_suspects(const CodeCache *cache, uint64_t suspects[MOST_SUSPECTS]);
