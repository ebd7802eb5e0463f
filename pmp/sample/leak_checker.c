#include "sample/leak_checker.h"

#include <string.h>

#include "base/alloc.h"
#include "symbols/elf_symbols.h"

static bool has_checker(ElfSymbols symbols)
{
    for (size_t i = 0; i < symbols.count; i++) {
        const char *name = elf_symbols_get(&symbols, i).name;
        if (!strcmp(name, "__asan_init") || !strcmp(name, "__lsan_init"))
            return true;
    }
    return false;
}

/* It is a library of its own, or linked into the program, which then exports it. */
static bool search(AddressSpace *space)
{
    static const char *const libraries[] = {"libasan", "liblsan", "libclang_rt.asan"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        LoadedModule modules[2];
        size_t count = space_find_modules(space, libraries[i], modules, COUNT_OF(modules));
        for (size_t j = i ? 1 : 0; j < count; j++)
            if (has_checker(elf_symbols_dynamic(module_file(modules[j].module))))
                return true;
    }
    return false;
}

bool leak_checker_is_in(WatchedProcess *process)
{
    ProcessRisk *risk = &process->risk;
    if (risk->leak_checker == LEAK_CHECKER_UNKNOWN)
        risk->leak_checker = search(process->space) ? LEAK_CHECKER_PRESENT : LEAK_CHECKER_ABSENT;
    return risk->leak_checker == LEAK_CHECKER_PRESENT;
}
