/* The buffer through which the kernel hands over an event's records. */
#pragma once

#include "base/cursor.h"
#include "target/perf_event.h"

enum { LARGEST_PERF_RECORD = 64 << 10 };

typedef struct {
    struct perf_event_mmap_page *control; /* NULL until it is mapped */
    const uint8_t *data;
    size_t size;
    size_t peeked; /* the size of the record that is being read */
} PerfRing;

/* `size` is a power of two, and at least a page. False and errno on failure: EPERM past the user's share of
 * locked memory. */
bool perf_ring_map(PerfRing *ring, int fd, size_t size);
void perf_ring_unmap(PerfRing *ring);

size_t perf_ring_unread(const PerfRing *ring);

/* The oldest record, if there is one. It stays in place until perf_ring_pop. One that wraps around the end is
 * put together in `scratch`, which holds LARGEST_PERF_RECORD bytes. */
bool perf_ring_peek(PerfRing *ring, uint8_t *scratch, Cursor *record);
void perf_ring_pop(PerfRing *ring);

void perf_ring_discard(PerfRing *ring); /* all that is unread */
