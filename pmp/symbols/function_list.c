#include "symbols/function_list.h"

#include "base/text.h"
#include "symbols/module_index.h"

static void find_resolvers(ElfSymbols symbols, Map *resolvers)
{
    for (size_t i = 0; i < symbols.count; i++) {
        ElfSymbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.type == STT_GNU_IFUNC && symbol.section != SHN_UNDEF)
            map_insert(resolvers, symbol.address);
    }
}

/* A function is often in both .symtab and .dynsym, once with its version. */
static bool is_listed(const FunctionList *list, const ListedFunction *function)
{
    for (size_t i = list->functions.count;
         i-- && list->functions.items[i].file_address == function->file_address;)
        if (list->functions.items[i].name == function->name)
            return true;
    return false;
}

static void add_function(FunctionList *list, const ModuleIndex *index, const Range *range,
                         const Map *resolvers)
{
    ListedFunction function = {.file_address = range->start,
                               .is_resolver = map_find(resolvers, range->start)};
    if (!elf_file_offset_of(module_file(index->module), range->start, &function.file_offset))
        return;
    const char *symbol = symbol_range_name(range);
    function.linker_name = interner_bytes(
        &list->strings, interner_add(&list->strings, symbol, strnlen(symbol, MAX_NAME_LENGTH)));
    CleanName name = clean_name(function.linker_name, LANGUAGE_COUNT, &index->context);
    function.name = interner_add_string(&list->strings, name.text);
    function.language = name.language;
    function.is_fragment = name.language != LANGUAGE_GO &&
                           (strstr(function.linker_name, ".cold") || strstr(function.linker_name, ".part.") ||
                            text_ends_with(name.text, OPENMP_SUFFIX));
    free(name.text);
    if (!is_listed(list, &function))
        VECTOR_PUSH(&list->functions, function);
}

FunctionList function_list_read(const Module *module, const DebugSearch *search)
{
    IndexOptions options = {.search = search};
    ModuleIndex *index = module_index_create(module, &options);
    Map resolvers = {0};
    find_resolvers(elf_symbols_dynamic(module_file(module)), &resolvers);
    find_resolvers(elf_symbols_full(index->debug_file ? index->debug_file : module_file(module)), &resolvers);
    FunctionList list = {0};
    VECTOR_FOR_EACH (range, &index->symbols.sized)
        add_function(&list, index, range, &resolvers);
    map_deinit(&resolvers);
    module_index_destroy(index);
    return list;
}

void function_list_deinit(FunctionList *list)
{
    VECTOR_FREE(&list->functions);
    interner_deinit(&list->strings);
}
