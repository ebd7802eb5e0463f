#include "unwind/functions.h"

#include "symbols/elf_symbols.h"

static int by_start(const void *a, const void *b)
{
    uint64_t left = ((const AddressRange *)a)->start, right = ((const AddressRange *)b)->start;
    return (left > right) - (left < right);
}

static int against_address(const void *address, const void *range)
{
    uint64_t wanted = *(const uint64_t *)address;
    return (wanted >= ((const AddressRange *)range)->end) - (wanted < ((const AddressRange *)range)->start);
}

static void load_symbols(Functions *functions, const ElfFile *file)
{
    ElfSymbols table = elf_symbols_full(file);
    if (!table.count)
        table = elf_symbols_dynamic(file);
    for (size_t i = 0; i < table.count; i++) {
        ElfSymbol symbol = elf_symbols_get(&table, i);
        if (symbol.type == STT_FUNC && symbol.section != SHN_UNDEF && symbol.size)
            VECTOR_PUSH(&functions->symbols, (AddressRange){symbol.address, symbol.address + symbol.size});
    }
    if (functions->symbols.count)
        qsort(functions->symbols.items, functions->symbols.count, sizeof(AddressRange), by_start);
    functions->has_symbols = true;
}

bool functions_find(Functions *functions, const Module *module, uint64_t file_address, AddressRange *function)
{
    if (!functions->has_symbols)
        load_symbols(functions, module_file(module));
    if (!functions->symbols.count)
        return false;
    const AddressRange *found = bsearch(&file_address, functions->symbols.items, functions->symbols.count,
                                        sizeof *found, against_address);
    if (found)
        *function = *found;
    return found;
}

void functions_deinit(Functions *functions)
{
    VECTOR_FREE(&functions->symbols);
}
