#include "unwind/functions.h"

bool functions_find(Functions *functions, uint64_t file_address, Symbol *function)
{
    Range range;
    if (function_bounds_find(&functions->bounds, file_address, &range)) {
        *function = (Symbol){NULL, range.start, range.end};
        return true;
    }
    if (!functions->has_symbols)
        symbol_table_init(&functions->symbols, functions->bounds.file, NULL);
    functions->has_symbols = true;
    const Range *symbol = range_table_find(&functions->symbols.sized, file_address);
    /* The cold part of a function has a symbol of its own, but is entered with the frame in place. */
    if (!symbol || strstr(symbol_range_name(symbol), ".cold"))
        return false;
    *function = (Symbol){symbol_range_name(symbol), symbol->start, symbol->end};
    return true;
}

void functions_deinit(Functions *functions)
{
    function_bounds_deinit(&functions->bounds);
    symbol_table_deinit(&functions->symbols);
}
