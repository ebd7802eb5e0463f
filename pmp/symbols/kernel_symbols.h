/* The kernel's functions, from a list in the format of /proc/kallsyms. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "symbols/range_table.h"

/* All zeros is an empty table. */
typedef struct {
    RangeTable functions;
    Arena names;
} KernelSymbols;

/* A reader without the right to see addresses gets only zeros, and so an empty table. */
void kernel_symbols_read(KernelSymbols *symbols, FILE *list);
void kernel_symbols_deinit(KernelSymbols *symbols);

/* Lives as long as the table; or NULL. */
const char *kernel_symbols_find(const KernelSymbols *symbols, uint64_t address);
