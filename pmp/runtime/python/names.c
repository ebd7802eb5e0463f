#include "runtime/python/names.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/interner.h"

enum { MOST_MEMORY = 64 << 20, NO_BINARY = 1, FIRST_BINARY };

const RuntimeFunction python_unknown_function = {.name = "[unknown Python code]",
                                                 .language = LANGUAGE_PYTHON};
const RuntimeFunction python_gil_wait = {.name = "take_gil", .language = LANGUAGE_PYTHON};

struct PythonNames {
    Interner strings, functions, binaries;
    Map modules; /* to NO_BINARY, or FIRST_BINARY + an id in `binaries` */
};

void *python_names_create(void)
{
    return xcalloc(1, sizeof(PythonNames));
}

void python_names_destroy(void *shared)
{
    PythonNames *names = shared;
    interner_deinit(&names->strings);
    interner_deinit(&names->functions);
    interner_deinit(&names->binaries);
    map_deinit(&names->modules);
    free(names);
}

static bool find_or_add(Interner *interner, bool may_add, const void *bytes, size_t size, const void **stored)
{
    uint32_t id = 0;
    if (may_add)
        id = interner_add(interner, bytes, size);
    else if (!interner_find(interner, bytes, size, &id))
        return false;
    *stored = interner_bytes(interner, id);
    return true;
}

const RuntimeFunction *python_names_add(PythonNames *names, const char *name, const char *file,
                                        uint32_t first_line)
{
    bool may_add = interner_memory(&names->strings) + interner_memory(&names->functions) < MOST_MEMORY;
    const void *stored_name = NULL, *stored_file = NULL, *stored = &python_unknown_function;
    if (find_or_add(&names->strings, may_add, name, strlen(name), &stored_name) &&
        find_or_add(&names->strings, may_add, file, strlen(file), &stored_file)) {
        RuntimeFunction function;
        memset(&function, 0, sizeof function);
        function.name = stored_name;
        function.file = stored_file;
        function.first_line = first_line;
        function.language = LANGUAGE_PYTHON;
        find_or_add(&names->functions, may_add, &function, sizeof function, &stored);
    }
    return stored;
}

const Binary *python_names_find_binary(PythonNames *names, Module *module)
{
    uint64_t *known = map_insert(&names->modules, (uintptr_t)module);
    if (!*known) {
        Binary binary;
        *known = binary_read(module, &binary)
                     ? FIRST_BINARY + interner_add(&names->binaries, &binary, sizeof binary)
                     : NO_BINARY;
    }
    return *known == NO_BINARY ? NULL : interner_bytes(&names->binaries, (uint32_t)(*known - FIRST_BINARY));
}

void python_names_forget_module(void *shared, const Module *module)
{
    PythonNames *names = shared;
    map_remove(&names->modules, (uintptr_t)module);
}
