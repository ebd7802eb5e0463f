#include "symbols/symbolizer.h"

#include "arch/calls.h"
#include "base/alloc.h"
#include "base/text.h"

/* `library` is set in the keys of symbolizer_called_in, and NULL in those of symbolizer_locate. */
typedef struct {
    const Module *module, *library;
    uint64_t address, is_return;
} CacheKey;

struct Symbolizer {
    IndexOptions options;
    const char *problem;
    VECTOR(ModuleIndex *) modules;
    Map module_numbers; /* by address: 1 + the place in `modules` */
    Interner keys;
    VECTOR(const void *) results; /* by the id of the key */
    Locator locator;
};

Symbolizer *symbolizer_create(const DebugSearch *search, bool wants_lines)
{
    Symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->options = (IndexOptions){.search = search, .wants_lines = wants_lines};
    if (search->debuginfod)
        symbolizer->options.debuginfod = debuginfod_create(&symbolizer->problem);
    return symbolizer;
}

void symbolizer_destroy(Symbolizer *symbolizer)
{
    symbolizer_forget(symbolizer);
    VECTOR_FOR_EACH (index, &symbolizer->modules)
        module_index_destroy(*index);
    VECTOR_FREE(&symbolizer->modules);
    map_deinit(&symbolizer->module_numbers);
    debuginfod_destroy(symbolizer->options.debuginfod);
    free(symbolizer);
}

static ModuleIndex *index_of(Symbolizer *symbolizer, const Module *module)
{
    uint64_t *number = map_insert(&symbolizer->module_numbers, (uintptr_t)module);
    if (!*number) {
        VECTOR_PUSH(&symbolizer->modules, module_index_create(module, &symbolizer->options));
        *number = symbolizer->modules.count;
    }
    return symbolizer->modules.items[*number - 1];
}

const Location *symbolizer_locate(Symbolizer *symbolizer, const Module *module, uint64_t file_address,
                                  bool is_return)
{
    CacheKey key = {module, NULL, file_address, is_return};
    uint32_t id = interner_add(&symbolizer->keys, &key, sizeof key);
    if (id == symbolizer->results.count)
        VECTOR_PUSH(&symbolizer->results,
                    locate(&symbolizer->locator, index_of(symbolizer, module), file_address, is_return));
    return symbolizer->results.items[id];
}

static const char *keep(Symbolizer *symbolizer, const char *text, size_t length)
{
    Interner *strings = &symbolizer->locator.strings;
    return interner_bytes(strings, interner_add(strings, text, length));
}

/* Headers send calls to checked or standard-conforming twins: printf becomes __printf_chk. */
static const char *name_as_written(Symbolizer *symbolizer, ModuleIndex *library, const char *name)
{
    static const char *const twins[][2] = {{"__", "_chk"}, {"__", "_finite"}, {"__", "_time64"}, {"__", "64"},
                                           {"__", "_2"},   {"__isoc99_", ""}, {"__isoc23_", ""}};
    for (size_t i = 0; i < COUNT_OF(twins); i++) {
        size_t prefix = strlen(twins[i][0]), extra = prefix + strlen(twins[i][1]);
        if (strlen(name) <= extra || !text_starts_with(name, twins[i][0]) ||
            !text_ends_with(name, twins[i][1]))
            continue;
        const char *plain = keep(symbolizer, name + prefix, strlen(name) - extra);
        if (module_index_exports(library, plain))
            return plain;
    }
    return name;
}

static const char *find_callee(Symbolizer *symbolizer, ModuleIndex *caller, uint64_t return_address,
                               ModuleIndex *library)
{
    Callee callee = imports_called_before(&caller->imports, return_address);
    const char *name = callee.import;
    if (callee.address && caller == library) { /* in a static program */
        Symbol function = symbol_table_find(&caller->symbols, callee.address);
        if (function.start == callee.address &&
            code_owners_find(&caller->owners, &function) == OWNER_C_LIBRARY)
            name = function.name;
    } else if (name && !module_index_exports(library, name)) {
        name = NULL; /* another library's function ended by jumping into this one */
    }
    return name ? name_as_written(symbolizer, library, keep(symbolizer, name, strnlen(name, MAX_NAME_LENGTH)))
                : NULL;
}

const char *symbolizer_called_in(Symbolizer *symbolizer, const Module *caller, uint64_t return_address,
                                 const Module *library)
{
    CacheKey key = {caller, library, return_address, true};
    uint32_t id = interner_add(&symbolizer->keys, &key, sizeof key);
    if (id == symbolizer->results.count)
        VECTOR_PUSH(&symbolizer->results, find_callee(symbolizer, index_of(symbolizer, caller),
                                                      return_address, index_of(symbolizer, library)));
    return symbolizer->results.items[id];
}

const char *symbolizer_public_name(Symbolizer *symbolizer, const Module *library, const char *name)
{
    ModuleIndex *index = index_of(symbolizer, library);
    if (module_index_exports(index, name)) {
        name = name_as_written(symbolizer, index, name);
        if (*name != '_')
            return name;
    }
    for (const char *const *suffix = arch_variant_suffixes(); text_starts_with(name, "__") && *suffix;
         suffix++) {
        const char *variant = strstr(name + 2, *suffix);
        const char *plain = variant ? keep(symbolizer, name + 2, (size_t)(variant - name - 2)) : "";
        if (module_index_exports(index, plain))
            return plain;
    }
    return NULL;
}

size_t symbolizer_cache_size(const Symbolizer *symbolizer)
{
    return interner_memory(&symbolizer->keys) + locator_size(&symbolizer->locator);
}

void symbolizer_forget(Symbolizer *symbolizer)
{
    interner_deinit(&symbolizer->keys);
    VECTOR_FREE(&symbolizer->results);
    locator_deinit(&symbolizer->locator);
}

const ModuleIndex *symbolizer_find_module(const Symbolizer *symbolizer, const Module *module)
{
    const uint64_t *number = map_find(&symbolizer->module_numbers, (uintptr_t)module);
    return number ? symbolizer->modules.items[*number - 1] : NULL;
}

void symbolizer_forget_module(Symbolizer *symbolizer, const Module *module)
{
    symbolizer_forget(symbolizer);
    const uint64_t *found = map_find(&symbolizer->module_numbers, (uintptr_t)module);
    if (!found)
        return;
    uint64_t number = *found;
    ModuleIndex **place = &symbolizer->modules.items[number - 1], *index = *place;
    *place = symbolizer->modules.items[--symbolizer->modules.count];
    *map_insert(&symbolizer->module_numbers, (uintptr_t)(*place)->module) = number;
    map_remove(&symbolizer->module_numbers, (uintptr_t)module);
    module_index_destroy(index);
}

const ModuleIndex *symbolizer_module(const Symbolizer *symbolizer, size_t number)
{
    return number < symbolizer->modules.count ? symbolizer->modules.items[number] : NULL;
}

const char *symbolizer_problem(const Symbolizer *symbolizer)
{
    return symbolizer->problem;
}
