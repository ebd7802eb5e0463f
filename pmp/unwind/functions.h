/* Where a module's functions start and end: from .eh_frame, which is cheap, and else from its symbols. */
#pragma once

#include "symbols/symbol_table.h"

/* Set `bounds.file`, and leave the rest zero. */
typedef struct {
    FunctionBounds bounds;
    bool has_symbols;
    SymbolTable symbols;
} Functions;

/* The name is NULL where .eh_frame has answered. */
bool functions_find(Functions *functions, uint64_t file_address, Symbol *function);
void functions_deinit(Functions *functions);
