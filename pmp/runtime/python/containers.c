#include "runtime/python/containers.h"

enum { SET_BATCH = 2048, LARGEST_SET_TABLE = 1 << 22, LINK_FLAGS = 3, MOST_REPAIRS = 256 };

size_t list_read(const Heap *heap, uint64_t list, size_t most, Addresses *items)
{
    uint32_t body = heap->layout->object.size;
    uint64_t count = heap_word(heap, list, body), taken = count < most ? count : most;
    VECTOR_RESERVE(items, items->count + taken + 1);
    items->count += memory_read_some(heap->memory, heap_word(heap, list, body + 8),
                                     items->items + items->count, taken * sizeof(uint64_t)) /
                    sizeof(uint64_t);
    return count;
}

size_t set_read(const Heap *heap, uint64_t set, size_t most, Addresses *items)
{
    struct {
        uint64_t fill, used, mask, table;
    } body;
    struct {
        uint64_t key;
        int64_t hash; /* -1 where an item was removed */
    } entries[SET_BATCH];
    if (!set || !memory_read(heap->memory, set + heap->layout->object.size, &body, sizeof body) ||
        body.mask >= LARGEST_SET_TABLE)
        return 0;
    for (uint64_t first = 0, taken = 0; first <= body.mask && taken < most; first += SET_BATCH) {
        size_t count = body.mask - first < SET_BATCH ? body.mask - first + 1 : SET_BATCH;
        if (!memory_read(heap->memory, body.table + first * sizeof *entries, entries,
                         count * sizeof *entries))
            break;
        for (size_t i = 0; i < count && taken < most; i++) {
            if (entries[i].key && entries[i].hash != -1) {
                VECTOR_PUSH(items, entries[i].key);
                taken++;
            }
        }
    }
    return body.used;
}

/* The node beyond `node`, if that links back to it; or 0. */
static uint64_t ring_step(Memory memory, uint64_t node, RingDirection direction)
{
    uint64_t onward = direction == RING_FORWARD ? 0 : 8, next = 0, back = 0;
    if (!memory_read(memory, node + onward, &next, sizeof next))
        return 0;
    next &= ~(uint64_t)LINK_FLAGS;
    return next && memory_read(memory, next + 8 - onward, &back, sizeof back) &&
                   (back & ~(uint64_t)LINK_FLAGS) == node
               ? next
               : 0;
}

bool ring_read(TaskMemory memory, uint64_t head, RingDirection direction, size_t most, Addresses *nodes)
{
    size_t first = nodes->count;
    bool is_repairing = false;
    uint64_t milestone = 0; /* Brent's test, for a circle that the head is not on */
    for (size_t step = 1, repairs = 0; nodes->count - first < most && repairs < MOST_REPAIRS; step++) {
        uint64_t node = nodes->count > first ? nodes->items[nodes->count - 1] : head;
        uint64_t next = is_repairing ? 0 : ring_step(memory.cached, node, direction);
        if (!next)
            next = ring_step(memory.direct, node, direction);
        if (!next) { /* the node has left the list: go on from the one before */
            repairs++;
            is_repairing = true;
            nodes->count -= nodes->count > first;
            milestone = 0;
            continue;
        }
        if (next == head || next == milestone)
            return next == head;
        milestone = step & (step - 1) ? milestone : next;
        VECTOR_PUSH(nodes, next);
        is_repairing = false;
    }
    return false;
}
