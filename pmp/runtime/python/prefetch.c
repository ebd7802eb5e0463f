#include "runtime/python/prefetch.h"

#include <stdlib.h>

enum {
    JOINED_GAP = 1536, /* copying this much costs about what another range does */
    HEADROOM = 768,    /* for a few more frames than last time */
};

void prefetch_start(Prefetch *prefetch, Memory memory, const SpanList *predicted, SpanList *log)
{
    size_t count = 0;
    for (size_t used = 0; count < predicted->count && used < PREFETCH_BYTES; count++) {
        Span span = predicted->spans[count];
        size_t size = span.size < PREFETCH_BYTES - used ? span.size : PREFETCH_BYTES - used;
        prefetch->ranges[count] = (MemoryRange){span.address, size, prefetch->bytes + used};
        used += size;
    }
    count = memory_read_ranges(memory, prefetch->ranges, count);
    prefetch->ranges[count] = (MemoryRange){.into = prefetch->unpredicted};
    prefetch->count = count + 1;
    prefetch->latest = 0;
    prefetch->memory = memory;
    prefetch->log = log;
    log->count = 0;
}

static const uint8_t *within(const MemoryRange *range, uint64_t address, size_t size)
{
    uint64_t offset = address - range->address;
    return offset < range->size && size <= range->size - offset ? (uint8_t *)range->into + offset : NULL;
}

static const uint8_t *find(Prefetch *prefetch, uint64_t address, size_t size)
{
    const uint8_t *bytes = within(&prefetch->ranges[prefetch->latest], address, size);
    for (size_t i = 0; !bytes && i < prefetch->count; i++) {
        bytes = within(&prefetch->ranges[i], address, size);
        prefetch->latest = i;
    }
    return bytes;
}

static const uint8_t *fetch(Prefetch *prefetch, uint64_t address, size_t size, Neighbours neighbours)
{
    MemoryRange *range = &prefetch->ranges[prefetch->count - 1];
    size_t below = neighbours == STACKED ? address % SMALLEST_PAGE : 0;
    range->address = address - below;
    range->size = memory_read_some(prefetch->memory, range->address, range->into, below + size);
    return within(range, address, size);
}

/* The gap is smaller than a page, so it is as readable as its two sides. */
static bool join(Span *span, Span other)
{
    uint64_t end = span->address + span->size, other_end = other.address + other.size;
    if (other.address > end + JOINED_GAP || span->address > other_end + JOINED_GAP)
        return false;
    span->address = other.address < span->address ? other.address : span->address;
    span->size = (other_end > end ? other_end : end) - span->address;
    return true;
}

/* A walk alternates between at most two regions: the frames and the C stack. */
static void record(SpanList *log, Span span)
{
    for (size_t back = 1; back <= 2 && back <= log->count; back++)
        if (join(&log->spans[log->count - back], span))
            return;
    for (size_t i = 0; log->count == MOST_SPANS && i < log->count; i++)
        if (join(&log->spans[i], span))
            return;
    if (log->count < MOST_SPANS)
        log->spans[log->count++] = span;
}

const uint8_t *prefetch_read(Prefetch *prefetch, uint64_t address, size_t size, Neighbours neighbours)
{
    const uint8_t *bytes = find(prefetch, address, size);
    if (!bytes && !(bytes = fetch(prefetch, address, size, neighbours)))
        return NULL;
    if (neighbours == STACKED) {
        size_t rest_of_page = -(address + size) % SMALLEST_PAGE;
        size += rest_of_page < HEADROOM ? rest_of_page : HEADROOM;
    }
    record(prefetch->log, (Span){address, size});
    return bytes;
}

static int by_address(const void *left, const void *right)
{
    const Span *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

void spans_compact(SpanList *list)
{
    qsort(list->spans, list->count, sizeof *list->spans, by_address);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!kept || !join(&list->spans[kept - 1], list->spans[i]))
            list->spans[kept++] = list->spans[i];
    list->count = kept;
}
