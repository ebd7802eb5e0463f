/* A module's functions by address, from all its symbol tables. Names point into the files that were added. */
#pragma once

#include "symbols/elf_symbols.h"
#include "symbols/function_bounds.h"

typedef struct {
    const char *name; /* the linker's; NULL if there is none */
    uint64_t start, end;
} Symbol;

typedef struct {
    RangeTable sized;
    RangeTable unsized; /* from assembly; each reaches to the end of its section */
    FunctionBounds bounds;
    bool has_locals; /* so no function lies unnamed between two symbols */
    bool has_fortran;
} SymbolTable;

/* `debug_file` may be NULL. */
void symbol_table_init(SymbolTable *table, const ElfFile *file, const ElfFile *debug_file);
void symbol_table_deinit(SymbolTable *table);

/* The function that holds the address, under its best alias. Without a symbol it has no name, and the bounds
 * that .eh_frame gives, or else those of that one byte. */
Symbol symbol_table_find(SymbolTable *table, uint64_t file_address);

static inline const char *symbol_range_name(const Range *range)
{
    return (const char *)(uintptr_t)range->value; // NOLINT(performance-no-int-to-ptr)
}
