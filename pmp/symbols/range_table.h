/* Finds the address range that holds an address. Ranges may nest or overlap. All zeros is an empty table. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

typedef struct {
    uint64_t start, end;
    uint64_t value;
    uint64_t reach; /* the highest end up to here; set by sorting */
} Range;

typedef VECTOR(Range) RangeTable;

/* Ignores empty ranges, and those past a number that no real file reaches. */
void range_table_add(RangeTable *table, uint64_t start, uint64_t end, uint64_t value);

/* Call between adding and finding. Ranges with one start stay in the order in which they were added. */
void range_table_sort(RangeTable *table);

/* How many ranges start at or before `address`. */
size_t range_table_rank(const RangeTable *table, uint64_t address);

/* Of the ranges that hold `address`, the one that starts last; or NULL. */
const Range *range_table_find(const RangeTable *table, uint64_t address);
