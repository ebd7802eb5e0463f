/* Where one version of CPython keeps the fields that pmp reads, in a 64-bit build.
 * tests/programs/python/check_layout.c says which C expression each number stands for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Versions compare as numbers: PYTHON(3, 9) < PYTHON(3, 10). */
#define PYTHON(major, minor) ((major) << 8 | (minor))

enum {
    DEBUG_OFFSETS_SIZE = 1024, /* enough of the start of _PyRuntime to hold _Py_DebugOffsets */
    LARGEST_HEAD = 320,        /* the fields that are read of a thread state, frame or code end before this */
};

/* Byte offsets. A field that a version lacks is 0. */
typedef struct {
    uint32_t version;
    bool free_threaded;
    struct {
        uint32_t interpreters, gil;
        uint32_t generations; /* of the collector: in 3.8 here, and later in each interpreter */
    } runtime;
    struct {
        uint32_t next, threads, modules, gil, generations;
    } interpreter;
    struct {
        uint32_t holder, locked, switches, condition;
    } gil;
    struct {
        uint32_t next, thread_id, native_id;
        uint32_t frame; /* in 3.11 and 3.12 it leads to a _PyCFrame */
    } thread;
    struct {
        uint32_t frame, previous;
    } cframe;
    struct {
        uint32_t previous, code, instruction;
        uint32_t entry; /* the byte that marks where a call of the eval loop began: is_entry, or owner */
        uint32_t copy_index;
        uint32_t globals, locals;
        uint32_t value_stack, block_count, blocks; /* up to 3.10 */
    } frame;
    struct {
        uint32_t name, file, first_line, line_table, bytecode, serial, copies;
        uint32_t names, stack_size, flags;
        uint32_t local_count, exception_table; /* from 3.11 */
    } code;
    struct {
        uint32_t type, size;
    } object;
    struct {
        uint32_t name, flags, basic_size, dict_offset, shared_keys, members, base;
    } type;
    struct {
        uint32_t length, state, kind_bit, ascii_data, compact_data;
    } unicode;
    struct {
        uint32_t used, keys, values;
    } dict;
    uint32_t bytes_data, module_dict, tuple_items;
    uint32_t bound_self; /* of a method, builtin or not */
} Layout;

/* From 3.13, `debug_offsets` holds the first DEBUG_OFFSETS_SIZE bytes of _PyRuntime. False for an unknown
 * version, and for offsets that make no sense. */
bool layout_init(Layout *layout, uint32_t version, const uint8_t *debug_offsets);

/* Corrects for the releases of a version that differ, which the size of _PyRuntime tells apart. */
void layout_fit_runtime(Layout *layout, uint64_t runtime_size);

/* The version that these bytes describe, or 0 if they are no _Py_DebugOffsets. */
uint32_t layout_described_version(const uint8_t *debug_offsets);

/* The offset in a code object of co_varnames, or from 3.11 of co_localsplusnames. */
static inline uint32_t layout_variable_names(const Layout *layout)
{
    return layout->version >= PYTHON(3, 11) ? layout->code.file - 16 : layout->code.names + 8;
}

/* How much of each structure must be read; at most LARGEST_HEAD. */
size_t layout_thread_size(const Layout *layout);
size_t layout_frame_size(const Layout *layout);
size_t layout_code_size(const Layout *layout);
