#include "runtime/python/binary.h"

#include "arch/calls.h"
#include "base/alloc.h"

/* Before Py_Version: a symbol that each version was the first to export. */
static const struct {
    uint32_t version;
    const char *symbol;
} first_exports[] = {
    {PYTHON(3, 10), "PyModule_AddObjectRef"},    {PYTHON(3, 9), "PyFrame_GetCode"},
    {PYTHON(3, 8), "PyCode_NewWithPosOnlyArgs"}, {PYTHON(3, 7), "_PyRuntime"},
    {PYTHON(3, 6), "_PyEval_EvalFrameDefault"},
};

static Span find_symbol(const Module *module, const char *name)
{
    Span symbol = {0};
    return module_find_named(module, name, &symbol.address, &symbol.size) ? symbol : (Span){0};
}

static const uint8_t *bytes_at(const Module *module, uint64_t address, size_t needed)
{
    Cursor bytes = elf_file_at(module_file(module), address);
    return address && bytes.left >= needed ? bytes.next : NULL;
}

/* Unlike elf_file_section, this finds .bss too. */
static Span find_section(const Module *module, const char *name)
{
    const ElfFile *file = module_file(module);
    VECTOR_FOR_EACH (section, &file->sections)
        if (!strcmp(elf_string(file->section_names, section->sh_name), name))
            return (Span){section->sh_addr, section->sh_size};
    return (Span){0};
}

static uint32_t exported_version(const Module *module)
{
    const uint8_t *hex_version =
        bytes_at(module, find_symbol(module, "Py_Version").address, sizeof(uint32_t));
    if (hex_version)
        return field_32(hex_version, 0) >> 16;
    for (size_t i = 0; i < COUNT_OF(first_exports); i++)
        if (find_symbol(module, first_exports[i].symbol).address)
            return first_exports[i].version;
    bool is_2_7 =
        find_symbol(module, "PyString_Type").address && find_symbol(module, "PyCapsule_New").address;
    return is_2_7 ? PYTHON(2, 7) : 0;
}

/* Before 3.7 the interpreter's state is in static variables. */
static bool find_static_state(Binary *binary)
{
    static const char *const takers[GIL_TAKER_COUNT - 1] = {"PyEval_RestoreThread", "PyEval_AcquireThread",
                                                            "PyEval_AcquireLock", "PyGILState_Ensure"};
    const Module *module = binary->module;
    binary->state_symbol = "_PyThreadState_Current";
    binary->state = find_symbol(module, binary->state_symbol).address;
    Span getter = find_symbol(module, "PyInterpreterState_Head");
    const uint8_t *code = bytes_at(module, getter.address, getter.size);
    binary->interpreters = code ? arch_variable_of_getter(code, getter.size, getter.address) : 0;
    binary->gil_switches = find_symbol(module, "gil_switch_number").address;
    binary->variables = find_section(module, ".bss");
    binary->acquire_lock = find_symbol(module, "PyThread_acquire_lock");
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        binary->gil_takers[i] = find_symbol(module, takers[i]);
    binary->gil_takers[COUNT_OF(takers)] = binary->eval;
    return binary->state && binary->interpreters;
}

bool binary_read(Module *module, Binary *binary)
{
    *binary = (Binary){.module = module, .state_symbol = "_PyRuntime"};
    bool exports = find_symbol(module, "Py_GetVersion").address;
    Span runtime = exports ? find_symbol(module, binary->state_symbol) : find_section(module, ".PyRuntime");
    const uint8_t *debug_offsets = bytes_at(module, runtime.address, DEBUG_OFFSETS_SIZE);
    if (exports)
        binary->version = exported_version(module);
    else if (!debug_offsets || !(binary->version = layout_described_version(debug_offsets)))
        return false;
    if (module_word_size(module) != 8 || !layout_init(&binary->layout, binary->version, debug_offsets))
        return true;
    layout_fit_runtime(&binary->layout, runtime.size);
    bool is_2 = binary->version < PYTHON(3, 0);
    binary->eval = find_symbol(module, is_2 ? "PyEval_EvalFrameEx" : "_PyEval_EvalFrameDefault");
    binary->cold_eval =
        find_symbol(module, is_2 ? "PyEval_EvalFrameEx.cold" : "_PyEval_EvalFrameDefault.cold");
    binary->state = runtime.address;
    binary->type_of_types = find_symbol(module, "PyType_Type").address;
    binary->supported = binary->version < PYTHON(3, 7) ? find_static_state(binary) : binary->state != 0;
    return true;
}
