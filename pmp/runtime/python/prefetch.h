/* Makes a walk over linked structures cost one system call. The walk's reads are logged; the next walk
 * fetches all that was logged at once, and goes to the target again only for what has moved. */
#pragma once

#include "runtime/python/heap.h"

enum { MOST_SPANS = 96, PREFETCH_BYTES = 1 << 20 };

typedef struct {
    size_t count;
    Span spans[MOST_SPANS];
} SpanList;

typedef struct {
    Memory memory;
    SpanList *log;
    size_t count, latest;
    MemoryRange ranges[MOST_SPANS + 1]; /* the last is the latest read that was not predicted */
    uint8_t unpredicted[SMALLEST_PAGE + LARGEST_HEAD];
    uint8_t bytes[PREFETCH_BYTES];
} Prefetch;

/* Allocates nothing. Empties `log`. */
void prefetch_start(Prefetch *prefetch, Memory memory, const SpanList *predicted, SpanList *log);

typedef enum {
    ALONE,
    STACKED, /* what is read next lies just below it, and the next walk may start just above it */
} Neighbours;

/* At most LARGEST_HEAD bytes, valid until the next call; or NULL. */
const uint8_t *prefetch_read(Prefetch *prefetch, uint64_t address, size_t size, Neighbours neighbours);

/* Sorts a log, and joins the spans that are cheaper to read as one. */
void spans_compact(SpanList *list);
