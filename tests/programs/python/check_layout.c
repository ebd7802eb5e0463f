/* An extension module that compares pmp's offsets with the headers of the interpreter that imports it.
 * The import prints each difference, as the line that the table needs, and then how many fields agree. */
#include <patchlevel.h>

#define SINCE(minor) (PY_VERSION_HEX >= (3 << 24 | (minor) << 16))
#if SINCE(7)
#define Py_BUILD_CORE 1
#endif

#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if SINCE(11)
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_moduleobject.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe_structs.h>
#endif
#if SINCE(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#elif SINCE(8)
#include <internal/pycore_pystate.h>
#elif SINCE(7)
#include <internal/pystate.h>
#endif

#include "runtime/python/layout.c"

static Layout layout;
static int agreed;

static void compare(const char *field, size_t ours, size_t theirs)
{
    if (ours == theirs)
        agreed++;
    else
        printf(".%s = %zu, not %zu\n", field, theirs, ours);
}

#define VALUE(field, value) compare(#field, layout.field, value)
#define FIELD(field, type, member) VALUE(field, offsetof(type, member))

static void check_interpreter(void)
{
    FIELD(interpreter.next, PyInterpreterState, next);
#if SINCE(11)
    FIELD(interpreter.threads, PyInterpreterState, threads.head);
    FIELD(thread.native_id, PyThreadState, native_thread_id);
#else
    FIELD(interpreter.threads, PyInterpreterState, tstate_head);
#endif
#if SINCE(12)
    FIELD(interpreter.modules, PyInterpreterState, imports.modules);
    FIELD(interpreter.gil, PyInterpreterState, ceval.gil);
#else
    FIELD(interpreter.modules, PyInterpreterState, modules);
#endif
#if SINCE(14) && !defined(Py_GIL_DISABLED) /* its releases name the lists differently, but all have three */
    VALUE(interpreter.generations,
          offsetof(PyInterpreterState, gc.permanent_generation) - 3 * sizeof(struct gc_generation));
#elif SINCE(9) && !defined(Py_GIL_DISABLED)
    /* Debian's may start four bytes early, which the reader of greenlets sees for itself. */
    VALUE(interpreter.generations, (offsetof(PyInterpreterState, gc.generations) + 4) / 8 * 8);
#elif SINCE(8) && !SINCE(9)
    FIELD(runtime.generations, _PyRuntimeState, gc.generations);
#endif
#if SINCE(7) && !SINCE(12)
    FIELD(runtime.gil, _PyRuntimeState, ceval.gil);
#endif
#if SINCE(7)
    FIELD(runtime.interpreters, _PyRuntimeState, interpreters.head);
    FIELD(gil.holder, struct _gil_runtime_state, last_holder);
    FIELD(gil.locked, struct _gil_runtime_state, locked);
    FIELD(gil.switches, struct _gil_runtime_state, switch_number);
    FIELD(gil.condition, struct _gil_runtime_state, cond);
#endif
    FIELD(thread.next, PyThreadState, next);
    FIELD(thread.thread_id, PyThreadState, thread_id);
}

static void check_frames(void)
{
#if SINCE(13)
    FIELD(thread.frame, PyThreadState, current_frame);
    FIELD(frame.code, _PyInterpreterFrame, f_executable);
    FIELD(frame.instruction, _PyInterpreterFrame, instr_ptr);
#elif SINCE(11)
    FIELD(thread.frame, PyThreadState, cframe);
    FIELD(cframe.frame, _PyCFrame, current_frame);
    FIELD(cframe.previous, _PyCFrame, previous);
    FIELD(frame.code, _PyInterpreterFrame, f_code);
    FIELD(frame.instruction, _PyInterpreterFrame, prev_instr);
#else
    FIELD(thread.frame, PyThreadState, frame);
    FIELD(frame.previous, PyFrameObject, f_back);
    FIELD(frame.code, PyFrameObject, f_code);
    FIELD(frame.instruction, PyFrameObject, f_lasti);
#endif
#if SINCE(11)
    FIELD(frame.previous, _PyInterpreterFrame, previous);
#endif
#if SINCE(12)
    FIELD(frame.entry, _PyInterpreterFrame, owner);
#elif SINCE(11)
    FIELD(frame.entry, _PyInterpreterFrame, is_entry);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    FIELD(frame.copy_index, _PyInterpreterFrame, tlbc_index);
    FIELD(code.copies, PyCodeObject, co_tlbc);
#endif
}

static void check_code(void)
{
    FIELD(code.file, PyCodeObject, co_filename);
    FIELD(code.first_line, PyCodeObject, co_firstlineno);
#if SINCE(11)
    FIELD(code.name, PyCodeObject, co_qualname);
    FIELD(code.bytecode, PyCodeObject, co_code_adaptive);
#else
    FIELD(code.name, PyCodeObject, co_name);
#endif
#if SINCE(10)
    FIELD(code.line_table, PyCodeObject, co_linetable);
#else
    FIELD(code.line_table, PyCodeObject, co_lnotab);
#endif
#if SINCE(12)
    FIELD(code.serial, PyCodeObject, co_version);
#endif
}

static void check_variables(void)
{
#if SINCE(11)
    FIELD(frame.globals, _PyInterpreterFrame, f_globals);
    FIELD(frame.locals, _PyInterpreterFrame, localsplus);
    FIELD(code.local_count, PyCodeObject, co_nlocalsplus);
    compare("variable_names", layout_variable_names(&layout), offsetof(PyCodeObject, co_localsplusnames));
    compare("variable_kinds", layout_variable_names(&layout) + 8, offsetof(PyCodeObject, co_localspluskinds));
    FIELD(code.exception_table, PyCodeObject, co_exceptiontable);
#elif SINCE(0)
    FIELD(frame.globals, PyFrameObject, f_globals);
    FIELD(frame.locals, PyFrameObject, f_localsplus);
    FIELD(frame.value_stack, PyFrameObject, f_valuestack);
    FIELD(frame.block_count, PyFrameObject, f_iblock);
    FIELD(frame.blocks, PyFrameObject, f_blockstack);
    compare("variable_names", layout_variable_names(&layout), offsetof(PyCodeObject, co_varnames));
    compare("cell_names", layout_variable_names(&layout) + 16, offsetof(PyCodeObject, co_cellvars));
#endif
#if SINCE(0)
    FIELD(code.names, PyCodeObject, co_names);
    FIELD(code.stack_size, PyCodeObject, co_stacksize);
    FIELD(code.flags, PyCodeObject, co_flags);
    FIELD(tuple_items, PyTupleObject, ob_item);
    FIELD(bound_self, PyCFunctionObject, m_self);
    FIELD(bound_self, PyMethodObject, im_self);
#endif
}

static void check_objects(void)
{
    FIELD(object.type, PyObject, ob_type);
    FIELD(object.size, PyVarObject, ob_size);
    FIELD(type.name, PyTypeObject, tp_name);
    FIELD(type.flags, PyTypeObject, tp_flags);
    FIELD(type.basic_size, PyTypeObject, tp_basicsize);
    FIELD(type.members, PyTypeObject, tp_members);
    FIELD(type.base, PyTypeObject, tp_base);
    FIELD(type.dict_offset, PyTypeObject, tp_dictoffset);
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(dict.used, PyDictObject, ma_used);
    VALUE(module_dict, (size_t)PyModule_Type.tp_dictoffset);
#if SINCE(11)
    FIELD(type.shared_keys, PyHeapTypeObject, ht_cached_keys);
#endif
#if SINCE(0)
    FIELD(dict.keys, PyDictObject, ma_keys);
    FIELD(dict.values, PyDictObject, ma_values);
    FIELD(unicode.length, PyASCIIObject, length);
    FIELD(unicode.state, PyASCIIObject, state);
    VALUE(unicode.ascii_data, sizeof(PyASCIIObject));
    VALUE(unicode.compact_data, sizeof(PyCompactUnicodeObject));
    static const PyASCIIObject narrow = {.state.kind = 1};
    unsigned state = 0;
    memcpy(&state, &narrow.state, sizeof state);
    VALUE(unicode.kind_bit, (size_t)__builtin_ctz(state));
#else
    FIELD(dict.keys, PyDictObject, ma_mask);
    FIELD(dict.values, PyDictObject, ma_table);
#endif
}

static void check(void)
{
    const uint8_t *debug_offsets = NULL;
#if SINCE(13)
    debug_offsets = (const uint8_t *)&_PyRuntime;
#endif
    if (!layout_init(&layout, PYTHON(PY_MAJOR_VERSION, PY_MINOR_VERSION), debug_offsets))
        puts("no layout for this version");
#if SINCE(7)
    layout_fit_runtime(&layout, sizeof _PyRuntime);
#endif
    check_interpreter();
    check_frames();
    check_code();
    check_variables();
    check_objects();
    printf("%d fields agree\n", agreed);
}

#if SINCE(0)
PyMODINIT_FUNC PyInit_check_layout(void)
{
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "check_layout"};
    check();
    return PyModuleDef_Init(&module);
}
#else
PyMODINIT_FUNC initcheck_layout(void)
{
    check();
    Py_InitModule("check_layout", NULL);
}
#endif
