#include "symbols/symbol_table.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/go_table.h"

enum { MAX_ALIASES = 256, MAX_COMPARED_LENGTH = 4096 };

static bool is_fortran_source(const char *name)
{
    static const char *const extensions[] = {".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08"};
    const char *extension = memrchr(name, '.', strnlen(name, MAX_COMPARED_LENGTH));
    for (size_t i = 0; extension && i < COUNT_OF(extensions); i++)
        if (!strcasecmp(extension, extensions[i]))
            return true;
    return false;
}

static const GElf_Shdr *code_section(const ElfFile *file, const ElfSymbol *symbol)
{
    const GElf_Shdr *section =
        symbol->section < file->sections.count ? &file->sections.items[symbol->section] : NULL;
    return section && section->sh_flags & SHF_EXECINSTR ? section : NULL;
}

static void add_symbol(SymbolTable *table, const ElfFile *file, const ElfSymbol *symbol)
{
    bool is_function = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
    const GElf_Shdr *section = code_section(file, symbol);
    /* Assembly may declare no type; but a local label without one marks a place inside a function. */
    bool is_assembly =
        symbol->type == STT_NOTYPE && section && (symbol->size || symbol->binding != STB_LOCAL);
    if ((!is_function && !is_assembly) || !*symbol->name)
        return;
    table->has_locals |= symbol->binding == STB_LOCAL;
    if (symbol->size)
        range_table_add(&table->sized, symbol->address, symbol->address + symbol->size,
                        (uintptr_t)symbol->name);
    else if (section)
        range_table_add(&table->unsized, symbol->address, section->sh_addr + section->sh_size,
                        (uintptr_t)symbol->name);
}

static void add_symbols(SymbolTable *table, const ElfFile *file, ElfSymbols symbols)
{
    for (size_t i = 0; i < symbols.count; i++) {
        ElfSymbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.type == STT_FILE)
            table->has_fortran |= is_fortran_source(symbol.name);
        else if (symbol.section == SHN_UNDEF)
            table->has_fortran |= text_starts_with(symbol.name, "_gfortran_");
        else
            add_symbol(table, file, &symbol);
    }
}

void symbol_table_init(SymbolTable *table, const ElfFile *file, const ElfFile *debug_file)
{
    *table = (SymbolTable){.bounds.file = file};
    if (debug_file)
        add_symbols(table, debug_file, elf_symbols_full(debug_file));
    if (!table->has_locals)
        add_symbols(table, file, elf_symbols_full(file));
    if (!table->has_locals)
        go_table_read(file, &table->sized);
    add_symbols(table, file, elf_symbols_dynamic(file));
    range_table_sort(&table->sized);
    range_table_sort(&table->unsized);
}

void symbol_table_deinit(SymbolTable *table)
{
    VECTOR_FREE(&table->sized);
    VECTOR_FREE(&table->unsized);
    function_bounds_deinit(&table->bounds);
}

/* Lower is better: `read` rather than `__read`, `free` rather than `cfree`, `memcmp` rather than `bcmp`. */
static size_t alias_cost(const char *name)
{
    static const char *const obsolete[] = {"bcmp", "index", "rindex"};
    size_t underscores = 0, length = 0;
    while (underscores < 3 && name[underscores] == '_')
        underscores++;
    while (length < MAX_COMPARED_LENGTH && name[length] && name[length] != '@')
        length++;
    for (size_t i = 0; i < COUNT_OF(obsolete); i++)
        if (!strcmp(name, obsolete[i]))
            return MAX_COMPARED_LENGTH;
    return 2 * (underscores * (MAX_COMPARED_LENGTH + 1) + length) + (name[length] == '@');
}

static Symbol best_alias(const RangeTable *ranges, const Range *last, uint64_t address)
{
    const Range *best = last;
    size_t best_cost = alias_cost(symbol_range_name(best));
    for (const Range *alias = last; alias > ranges->items && last - alias < MAX_ALIASES;) {
        if ((--alias)->start != last->start)
            break;
        size_t cost = alias_cost(symbol_range_name(alias));
        if (alias->end > address && cost <= best_cost) {
            best = alias;
            best_cost = cost;
        }
    }
    return (Symbol){symbol_range_name(best), best->start, best->end};
}

/* A symbol without a size names only what is surely its own. */
static const Range *unsized_owner(const SymbolTable *table, uint64_t address, const Range *function)
{
    if (function) {
        /* The table's entry for a signal's return code starts a byte early. */
        for (uint64_t start = function->start; start - function->start <= 1 && start <= address; start++) {
            const Range *unsized = range_table_find(&table->unsized, start);
            if (unsized && unsized->start == start)
                return unsized;
        }
        return NULL;
    }
    const Range *unsized = range_table_find(&table->unsized, address);
    if (!unsized)
        return NULL;
    size_t rank = range_table_rank(&table->sized, address);
    bool is_nearest = !rank || table->sized.items[rank - 1].start < unsized->start;
    return address == unsized->start || (table->has_locals && is_nearest) ? unsized : NULL;
}

Symbol symbol_table_find(SymbolTable *table, uint64_t file_address)
{
    const Range *sized = range_table_find(&table->sized, file_address);
    if (sized)
        return best_alias(&table->sized, sized, file_address);
    Range function;
    bool bounded = function_bounds_find(&table->bounds, file_address, &function);
    const Range *unsized = unsized_owner(table, file_address, bounded ? &function : NULL);
    Symbol symbol = {NULL, file_address, file_address + 1};
    if (unsized) {
        symbol.name = best_alias(&table->unsized, unsized, unsized->start).name;
        symbol.start = unsized->start;
    }
    return bounded ? (Symbol){symbol.name, function.start, function.end} : symbol;
}
