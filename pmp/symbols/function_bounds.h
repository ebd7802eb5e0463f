/* Where functions start and end according to .eh_frame, which stripping leaves in place. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/range_table.h"

/* Set `file`, and leave the rest zero. */
typedef struct {
    const ElfFile *file;
    bool scanned;
    RangeTable ranges; /* only for a file without a search table */
} FunctionBounds;

/* `function->value` is the file address of the FDE. */
bool function_bounds_find(FunctionBounds *bounds, uint64_t file_address, Range *function);

/* For an address that has no FDE: the stretch of its section or segment around it that has none. */
Range function_bounds_gap(FunctionBounds *bounds, uint64_t file_address);
void function_bounds_deinit(FunctionBounds *bounds);
