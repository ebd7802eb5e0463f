#include "symbols/code_owner.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"

enum { MAX_UNMARKED_RUN = 4096 };

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fnmatch(patterns[i], name, 0))
            return true;
    return false;
}

bool code_owners_is_greenlet(const Module *module)
{
    static const char *const patterns[] = {"_greenlet.*so", "greenlet.*so"};
    return matches_any(text_base_name(module_path(module)), patterns, COUNT_OF(patterns));
}

bool code_owners_is_c_library(const Module *module)
{
    static const char *const patterns[] = {
        "libc.so*",     "libc-[0-9]*.so",  "libc.musl-*", "libm.so*",   "libm-[0-9]*.so",
        "libmvec[.-]*", "libpthread[.-]*", "librt[.-]*",  "libdl[.-]*", "ld-linux*",
        "ld-[0-9]*.so", "ld-musl-*",       "\\[vdso]"};
    return matches_any(text_base_name(module_path(module)), patterns, COUNT_OF(patterns));
}

static bool is_mangled(const char *name)
{
    return text_starts_with(name, "_Z") || text_starts_with(name, "_RN");
}

static bool is_programs_own(const char *name)
{
    return is_mangled(name) || !strcmp(name, "main");
}

/* Linkers keep the order of their inputs. The C library comes last, from about its start-up function to its
 * last reserved name. Finding the program's own code in there means that functions were reordered. */
static void find_static_c_library(CodeOwners *owners)
{
    const RangeTable *functions = &owners->symbols->sized;
    uint64_t start = 0, end = 0, first_own = UINT64_MAX;
    VECTOR_FOR_EACH (function, functions) {
        const char *name = symbol_range_name(function);
        if (!start && (text_starts_with(name, "__libc_start_") || !strcmp(name, "__init_libc")))
            start = function->start;
        if (start && text_starts_with(name, "__"))
            end = function->end;
        if (start && function->start < first_own && is_programs_own(name))
            first_own = function->start;
    }
    if (end <= first_own) {
        owners->c_library_start = start;
        owners->c_library_end = end;
    }
}

static bool defines(const SymbolTable *symbols, const char *name)
{
    VECTOR_FOR_EACH (function, &symbols->sized)
        if (!strcmp(symbol_range_name(function), name))
            return true;
    return false;
}

CodeOwners code_owners_survey(const Module *module, const SymbolTable *symbols)
{
    static const char *const interpreters[] = {"python", "python[0-9]*", "libpython[0-9]*",
                                               "platform-python*"};
    CodeOwners owners = {.module = module, .symbols = symbols};
    if (code_owners_is_c_library(module)) {
        owners.whole = OWNER_C_LIBRARY;
        return owners;
    }
    if (!elf_dynamic_value(module_file(module), DT_NEEDED))
        find_static_c_library(&owners);
    owners.embeds_interpreter = defines(symbols, "PyEval_EvalCode");
    /* A library that was renamed keeps its soname. */
    if (owners.embeds_interpreter &&
        (matches_any(text_base_name(module_path(module)), interpreters, COUNT_OF(interpreters)) ||
         matches_any(elf_soname(module_file(module)), interpreters, COUNT_OF(interpreters))))
        owners.whole = OWNER_INTERPRETER;
    return owners;
}

static bool is_python_api(const char *name)
{
    name += *name == '_';
    return text_starts_with(name, "Py") && (name[2] == '_' || (name[2] >= 'A' && name[2] <= 'Z')) &&
           !text_starts_with(name, "PyInit_");
}

/* The nearest function of the C API in one direction, unless the program's own code comes first. */
static const Range *nearest_api(const RangeTable *functions, size_t index, size_t step)
{
    for (size_t i = 0; i < MAX_UNMARKED_RUN && index < functions->count; i++, index += step) {
        const char *name = symbol_range_name(&functions->items[index]);
        if (is_python_api(name))
            return &functions->items[index];
        if (is_programs_own(name))
            break;
    }
    return NULL;
}

/* CPython's private functions lie among its public ones. The program's own follow its entry point. */
static bool is_embedded_interpreter(const CodeOwners *owners, const Symbol *function)
{
    if (function->name && is_python_api(function->name))
        return true;
    const RangeTable *functions = &owners->symbols->sized;
    size_t rank = range_table_rank(functions, function->start);
    const Range *before = nearest_api(functions, rank - 1, SIZE_MAX),
                *after = nearest_api(functions, rank, 1);
    uint64_t entry = module_file(owners->module)->entry;
    return before && after && (entry < before->start || entry > after->start);
}

CodeOwner code_owners_find(const CodeOwners *owners, const Symbol *function)
{
    if (function->start >= owners->c_library_start && function->start < owners->c_library_end)
        return OWNER_C_LIBRARY;
    if (owners->whole == OWNER_PROGRAM && owners->embeds_interpreter &&
        is_embedded_interpreter(owners, function))
        return OWNER_INTERPRETER;
    return owners->whole;
}
