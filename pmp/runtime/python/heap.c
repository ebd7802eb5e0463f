#include "runtime/python/heap.h"

uint64_t heap_word(const Heap *heap, uint64_t base, int64_t offset)
{
    uint64_t word = 0;
    return base && memory_read(heap->memory, base + (uint64_t)offset, &word, sizeof word) ? word : 0;
}

void heap_read_each(const Heap *heap, const MemoryRange *ranges, size_t count)
{
    for (size_t done = 0; done < count; done++) {
        done += memory_read_ranges(heap->memory, ranges + done, count - done);
        if (done < count)
            memset(ranges[done].into, 0, ranges[done].size);
    }
}
