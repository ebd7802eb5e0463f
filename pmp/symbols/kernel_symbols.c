#include "symbols/kernel_symbols.h"

#include <string.h>

#include "base/text.h"
#include "symbols/symbol_table.h"

/* The list has no sizes. A function ends at the next symbol, or where none is this long. */
enum { MAX_FUNCTION_SIZE = 1 << 16, MAX_LINE = 1024 };

static bool marks_end_of_code(const char *name)
{
    return !strcmp(name, "_etext") || !strcmp(name, "_einittext") || text_ends_with(name, "_text_end");
}

void kernel_symbols_read(KernelSymbols *symbols, FILE *list)
{
    char line[MAX_LINE];
    while (fgets(line, sizeof line, list)) {
        char *rest = NULL;
        uint64_t address = strtoull(line, &rest, 16);
        if (!address || strnlen(rest, 4) < 4)
            continue;
        char type = rest[1], *name = rest + 3, *kept = NULL;
        name[strcspn(name, " \t\n")] = '\0';
        if (text_ends_with(name, "_text_start") || !strcmp(name, "_stext") || !strcmp(name, "_text"))
            continue; /* these share their address with a function */
        if (strchr("tTwW", type) && *name && !marks_end_of_code(name))
            kept = memcpy(arena_allocate(&symbols->names, strlen(name) + 1), name, strlen(name) + 1);
        range_table_add(&symbols->functions, address, address + MAX_FUNCTION_SIZE, (uintptr_t)kept);
    }
    range_table_sort(&symbols->functions);
}

void kernel_symbols_deinit(KernelSymbols *symbols)
{
    VECTOR_FREE(&symbols->functions);
    arena_deinit(&symbols->names);
}

const char *kernel_symbols_find(const KernelSymbols *symbols, uint64_t address)
{
    const Range *last = range_table_find(&symbols->functions, address);
    const char *name = NULL;
    /* Of aliases, the kernel itself prints the first. */
    for (size_t i = last ? (size_t)(last - symbols->functions.items) + 1 : 0;
         i-- && symbols->functions.items[i].start == last->start;)
        if (symbols->functions.items[i].value)
            name = symbol_range_name(&symbols->functions.items[i]);
    return name;
}
