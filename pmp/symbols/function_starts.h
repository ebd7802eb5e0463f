/* Where functions start in code that has neither symbols nor unwind tables, by its instructions. It would
 * rather split one function than join two. */
#pragma once

#include "symbols/function_bounds.h"

/* All zeros has swept nothing. */
typedef struct {
    RangeTable swept, functions;
} FunctionStarts;

/* `gap` is the stretch without an unwind table that holds the address. Gives the address itself if it cannot
 * tell. */
uint64_t function_starts_find(FunctionStarts *starts, const ElfFile *file, Range gap, uint64_t file_address);
void function_starts_deinit(FunctionStarts *starts);
