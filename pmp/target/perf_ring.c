#include "target/perf_ring.h"

#include <sys/mman.h>
#include <unistd.h>

bool perf_ring_map(PerfRing *ring, int fd, size_t size)
{
    size_t page = (size_t)getpagesize();
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    *ring = (PerfRing){.control = memory, .data = (uint8_t *)memory + page, .size = size};
    return true;
}

void perf_ring_unmap(PerfRing *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    *ring = (PerfRing){0};
}

size_t perf_ring_unread(const PerfRing *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->control->data_tail;
}

bool perf_ring_peek(PerfRing *ring, uint8_t *scratch, Cursor *record)
{
    struct perf_event_header header;
    size_t unread = perf_ring_unread(ring), offset = ring->control->data_tail & (ring->size - 1);
    if (unread < sizeof header)
        return false;
    /* Records are aligned to the size of their header, so that never wraps. */
    memcpy(&header, ring->data + offset, sizeof header);
    if (header.size < sizeof header || header.size > unread || header.size % sizeof header) {
        ring->peeked = unread;
        perf_ring_pop(ring);
        return false;
    }
    ring->peeked = header.size;
    *record = cursor_over(ring->data + offset, header.size);
    size_t before_end = ring->size - offset;
    if (header.size > before_end) {
        memcpy(scratch, ring->data + offset, before_end);
        memcpy(scratch + before_end, ring->data, header.size - before_end);
        record->next = scratch;
    }
    return true;
}

void perf_ring_pop(PerfRing *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + ring->peeked, __ATOMIC_RELEASE);
    ring->peeked = 0;
}

void perf_ring_discard(PerfRing *ring)
{
    ring->peeked = perf_ring_unread(ring);
    perf_ring_pop(ring);
}
