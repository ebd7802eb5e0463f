/* Any bytes as a module: its headers, symbols, relocations, unwind tables, Go table and DWARF. */
#include "base/alloc.h"
#include "symbols/function_list.h"
#include "symbols/symbolizer.h"

enum { ADDRESSES = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void name_address(Symbolizer *symbolizer, const Module *module, uint64_t address)
{
    const Location *location = symbolizer_locate(symbolizer, module, address, address & 1);
    for (size_t i = 0; i < location->count; i++)
        if (strlen(location->frames[i].name) > MAX_NAME_LENGTH)
            abort();
    symbolizer_public_name(symbolizer, module, location->frames[0].name);
    symbolizer_called_in(symbolizer, module, address, module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const DebugSearch nowhere;
    Module *module = module_create_from_image(memcpy(xmalloc(size), data, size), size, "input", -1);
    if (!module)
        return 0;
    Symbolizer *symbolizer = symbolizer_create(&nowhere, true);
    size_t sections_left = 4;
    VECTOR_FOR_EACH (section, &module_file(module)->sections) {
        if (!(section->sh_flags & SHF_EXECINSTR) || !sections_left)
            continue;
        sections_left--;
        for (uint64_t i = 0; i < ADDRESSES; i++)
            name_address(symbolizer, module, section->sh_addr + i * (section->sh_size / ADDRESSES + 1));
    }
    name_address(symbolizer, module, module_file(module)->entry);
    symbolizer_destroy(symbolizer);

    PythonMethods methods = {0};
    python_methods_read(&methods, module_file(module));
    python_methods_deinit(&methods);

    FunctionList list = function_list_read(module, &nowhere);
    function_list_deinit(&list);
    module_destroy(module);
    return 0;
}
