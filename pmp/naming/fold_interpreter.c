#include "naming/named_frame.h"
#include "runtime/python/python.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* Functions that only pass a call on, or set up and tear down its frame. */
static const char *const plumbing[] = {
    "*ectorcall*",
    "*VectorCall*",
    "*_FastCall*",
    "*PyObject_Call*",
    "*PyObject_MakeTpCall",
    "*PyEval_Eval*",
    "*PyEval_Call*",
    "_PyEval_Vector",
    "_PyEvalFramePushAndInit*",
    "_PyEvalFrameClearAndPop",
    "_PyEval_FrameClearAndPop",
    "_TAIL_CALL_*",
    "_Py_BuiltinCall*",
    "_Py_CallBuiltin*",
    "_PyCallMethodDescriptor*",
    "*PyCFunction_Call",
    "_PyMethodDef_RawFastCall*",
    "*PyGen_Send*",
    "PyGen_am_send",
    "PyIter_Send",
    "PyIter_Next",
    "_PyForIter_*",
    "call_function*",
    "call_maybe",
    "maybe_call_special_*",
    "tp_new_wrapper",
    "PyInstance_New",
    "_PyAsyncGenASend_Send",
    "call_method*",
    "call_unbound*",
    "call_attribute",
    "callmethod",
    "cfunction_call*",
    "do_call*",
    "ext_do_call",
    "fast_function",
    "function_call",
    "function_code_fastcall",
    "instance_call",
    "instancemethod_call",
    "method_call",
    "methoddescr_call",
    "object_vacall",
    "partial_call*",
    "partial_fastcall",
    "trace_call_function",
    "type_call",
    "wrapper_call",
    "wrapperdescr_call",
    "wrapperdescr_raw_call",
    "wrap_*",
    "slot_*",
    "_Py_slot_*",
    "gen_send*",
    "gen_iternext",
    "coro_wrapper_*",
    "async_gen_asend_*",
    "context_run",
    "_contextvars.Context.run",
    "py_trampoline_evaluator",
};

/* Work where it is the leaf, but between two frames only the way to a method, a property or some code. */
static const char *const dispatch[] = {
    "*GetAttr*",
    "*SetAttr*",
    "*PyObject_GetMethod*",
    "PyObject_GetOptionalAttr",
    "_PyObject_LookupAttr",
    "PyObject_GetItem",
    "PyObject_SetItem",
    "PyObject_GetIter",
    "PyObject_IsTrue",
    "PyObject_RichCompare*",
    "*PyNumber_*",
    "ternary_op",
    "binary_op*",
    "binary_iop*",
    "*richcompare",
    "*rich_compare",
    "property_descr_*",
    "*PyRun_*",
    "pyrun_*",
    "run_mod",
    "run_eval_code_obj",
    "builtin_exec*",
    "builtin_eval*",
    "builtin_next",
    "builtin___build_class__",
    "exec_statement",
    "builtins.exec",
    "builtins.eval",
    "builtins.next",
    "builtins.__build_class__",
};

static const char *const entry_points[] = {"Py_Main", "Py_BytesMain", "_Py_UnixMain", "Py_RunMain",
                                           "pymain_*"};

/* A pattern may start or end with a star. fnmatch would take half of the time that naming does. */
static bool fits(const char *name, const char *pattern)
{
    bool anywhere = *pattern == '*';
    if (!anywhere && *name != *pattern)
        return false;
    pattern += anywhere;
    size_t length = strlen(pattern) - 1;
    if (pattern[length] != '*')
        return anywhere ? text_ends_with(name, pattern) : !strcmp(name, pattern);
    return anywhere ? memmem(name, strlen(name), pattern, length) != NULL : !strncmp(name, pattern, length);
}

static bool matches(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fits(name, patterns[i]))
            return true;
    return false;
}

typedef enum { PLUMBING = 1, DISPATCH = 2, ENTRY_POINT = 4, LOOKED_UP = 8 } Kind;

static bool is_of_kind(Map *kinds, const NamedFrame *frame, unsigned wanted)
{
    if (!frame->has_symbol)
        return false;
    uint64_t *known = map_insert(kinds, (uintptr_t)frame->name);
    if (!*known)
        *known = LOOKED_UP | (matches(frame->name, plumbing, COUNT_OF(plumbing)) ? PLUMBING : 0U) |
                 (matches(frame->name, dispatch, COUNT_OF(dispatch)) ? DISPATCH : 0U) |
                 (matches(frame->name, entry_points, COUNT_OF(entry_points)) ? ENTRY_POINT : 0U);
    return *known & wanted;
}

static void hide(NamedFrame *frame)
{
    frame->readings &= ~(unsigned)READING_MIXED;
}

static bool is_python(const NamedFrame *frame)
{
    return frame->origin && frame->origin->kind == TRACE_RUNTIME;
}

/* Also what an extension has inlined from CPython's headers. */
static bool is_cpython(const NamedFrame *frame)
{
    return frame->in_interpreter ||
           (frame->inlined && (text_starts_with(frame->name, "Py") || text_starts_with(frame->name, "_Py")));
}

static bool is_named(const NamedStack *stack, size_t index, const char *name)
{
    return index < stack->count && stack->items[index].has_symbol && !strcmp(stack->items[index].name, name);
}

/* The mark before a waiter's innermost interpreter frame names that frame, or becomes take_gil where that was
 * inlined, or is not needed. */
static void name_gil_wait(NamedStack *stack)
{
    size_t at = 0;
    while (at + 1 < stack->count &&
           !(is_python(&stack->items[at]) && stack->items[at].origin->function == &python_gil_wait))
        at++;
    if (at + 1 >= stack->count)
        return;
    const char *name = python_gil_wait.name;
    NamedFrame *mark = &stack->items[at], *next = mark + 1;
    if (!is_python(next) && !next->has_symbol) {
        next->raw_name = next->name;
        next->name = name;
        next->has_symbol = true;
    }
    if (is_named(stack, at + 1, name) || is_named(stack, at + 2, name)) {
        memmove(mark, next, (--stack->count - at) * sizeof *mark);
        return;
    }
    while (next + 1 < stack->items + stack->count && is_python(next))
        next++;
    *mark = (NamedFrame){.name = name,
                         .module = next->module,
                         .readings = READING_MIXED | READING_NATIVE,
                         .inlined = true,
                         .has_symbol = true,
                         .in_interpreter = true};
}

/* The native frame after a run of Python frames is the eval loop, whether or not it has a name. Plumbing that
 * leads straight to it is the interpreter's, even where that shares its file with a host program. */
static void hide_eval_loops(NamedStack *stack, Map *kinds)
{
    const TraceFrame *eval = NULL;
    for (size_t i = 1; i < stack->count; i++) {
        NamedFrame *frame = &stack->items[i];
        const TraceFrame *origin =
            frame->origin && frame->origin->kind == TRACE_NATIVE ? frame->origin : NULL;
        if (is_python(frame - 1))
            eval = origin;
        if (eval && origin &&
            (origin == eval ||
             (origin->module == eval->module && is_of_kind(kinds, frame, PLUMBING | DISPATCH))))
            hide(frame);
        else
            eval = NULL;
    }
}

/* Nameless code in no file, straight from the eval loop, is what CPython's JIT made of the Python frame. */
static void hide_compiled_bytecode(NamedStack *stack)
{
    for (size_t i = 0; i + 1 < stack->count; i++) {
        NamedFrame *frame = &stack->items[i];
        if (frame->origin && frame->origin->kind == TRACE_ANONYMOUS && !frame->has_symbol &&
            is_python(frame + 1))
            hide(frame);
    }
}

/* At the leaf end, a frame without a name may be the work itself: it stays, unless plumbing called it and it
 * called on into the interpreter. Returns the index of the first frame that is not at the leaf end. */
static size_t fold_leaf_end(NamedStack *stack, Map *kinds)
{
    size_t i = 0;
    while (i < stack->count && (stack->items[i].in_c_library || stack->items[i].language == LANGUAGE_KERNEL))
        i++;
    for (size_t first = i; i < stack->count && stack->items[i].in_interpreter; i++) {
        NamedFrame *frame = &stack->items[i];
        bool passes_on =
            !frame->has_symbol && i > first && i + 1 < stack->count && is_of_kind(kinds, frame + 1, PLUMBING);
        if (passes_on || is_of_kind(kinds, frame, PLUMBING))
            hide(frame);
    }
    return i;
}

static void fold_between(NamedFrame *frame, const NamedFrame *end, Map *kinds)
{
    for (; frame < end; frame++)
        if (is_cpython(frame) && (!frame->has_symbol || is_of_kind(kinds, frame, PLUMBING | DISPATCH)))
            hide(frame);
}

/* What lies under the outermost Python frame. A program that embeds Python keeps its own frames. */
static void fold_start_up(NamedFrame *frame, const NamedFrame *end, Map *kinds)
{
    for (bool is_launcher = false; frame < end; frame++) {
        if (frame->in_interpreter || (is_launcher && frame->language != LANGUAGE_MARKER))
            hide(frame);
        is_launcher |= frame->in_interpreter && is_of_kind(kinds, frame, ENTRY_POINT);
    }
}

void fold_interpreter(NamedStack *stack, Map *kinds)
{
    name_gil_wait(stack);
    size_t root = stack->count;
    while (root && !is_python(&stack->items[root - 1]))
        root--;
    if (!root)
        return;
    hide_eval_loops(stack, kinds);
    hide_compiled_bytecode(stack);
    fold_between(stack->items + fold_leaf_end(stack, kinds), stack->items + root, kinds);
    fold_start_up(stack->items + root, stack->items + stack->count, kinds);
}
