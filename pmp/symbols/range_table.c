#include "symbols/range_table.h"

#include "base/alloc.h"

enum { MAX_RANGES = 1 << 22, MAX_OVERLAPS = 1024, DIGIT_BITS = 8, DIGIT_COUNT = 1 << DIGIT_BITS };

void range_table_add(RangeTable *table, uint64_t start, uint64_t end, uint64_t value)
{
    if (start < end && table->count < MAX_RANGES)
        VECTOR_PUSH(table, (Range){start, end, value, 0});
}

static void sort_by_digit(const Range *from, Range *to, size_t count, unsigned shift)
{
    size_t next[DIGIT_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].start >> shift) % DIGIT_COUNT + 1]++;
    for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].start >> shift) % DIGIT_COUNT]++] = from[i];
}

/* A radix sort: it is stable, and a large program's symbols take a fraction of qsort's time. */
void range_table_sort(RangeTable *table)
{
    uint64_t varying_bits = 0, reach = 0;
    VECTOR_FOR_EACH (range, table)
        varying_bits |= range->start ^ table->items[0].start;
    Range *spare = xreallocarray(NULL, table->count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying_bits >> shift) % DIGIT_COUNT) {
            Range *sorted = spare;
            sort_by_digit(table->items, sorted, table->count, shift);
            spare = table->items;
            table->items = sorted;
            table->capacity = table->count;
        }
    }
    free(spare);
    VECTOR_FOR_EACH (range, table)
        range->reach = reach = range->end > reach ? range->end : reach;
}

size_t range_table_rank(const RangeTable *table, uint64_t address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Range *range_table_find(const RangeTable *table, uint64_t address)
{
    size_t rank = range_table_rank(table, address);
    for (size_t back = 1; back <= rank && back <= MAX_OVERLAPS; back++) {
        const Range *range = &table->items[rank - back];
        if (range->end > address)
            return range;
        if (range->reach <= address)
            break;
    }
    return NULL;
}
