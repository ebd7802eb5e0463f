#include <string.h>

#include "base/text.h"
#include "naming/named_frame.h"
#include "symbols/cython_name.h"

static void hide(NamedFrame *frame, unsigned readings)
{
    frame->readings &= ~readings;
}

static bool is_same_function(const NamedFrame *caller, const NamedFrame *callee)
{
    return caller->module == callee->module && !strcmp(caller->name, callee->name);
}

/* gcc moves the bulk of a function to NAME.part.N, which the rest then calls. */
static bool is_split_part(const NamedFrame *frame)
{
    return frame->raw_name && strstr(frame->raw_name, ".part.");
}

/* One call of a Cython function may pass through a wrapper, a def and a cdef, in that order. */
static bool only_leads_to(const NamedFrame *caller, NamedFrame *callee)
{
    if (((is_split_part(callee) && !is_split_part(caller)) || caller->role == ROLE_NUMBA_WRAPPER) &&
        is_same_function(caller, callee))
        return true;
    if (caller->language != LANGUAGE_CYTHON || callee->language != LANGUAGE_CYTHON ||
        caller->role >= callee->role)
        return false;
    if (!strcmp(callee->name, CYTHON_LAMBDA) && text_ends_with(caller->name, CYTHON_LAMBDA))
        callee->name = caller->name;
    return is_same_function(caller, callee);
}

static bool has_python_frames(const NamedStack *stack)
{
    VECTOR_FOR_EACH (frame, stack)
        if (frame->language == LANGUAGE_PYTHON)
            return true;
    return false;
}

/* Trampolines for perf and the code of CPython's JIT stand for Python frames, which are read directly. */
static bool is_made_by_cpython(const NamedFrame *frame)
{
    return text_starts_with(frame->name, "py::")
               ? frame->language == LANGUAGE_JIT || text_starts_with(frame->name, "py::jit:")
               : text_starts_with(frame->name, "_PyJIT_");
}

void fold_glue(NamedStack *stack)
{
    bool has_python = has_python_frames(stack);
    for (size_t i = 0; i < stack->count; i++) {
        NamedFrame *frame = &stack->items[i];
        if (frame->role == ROLE_GLUE || (has_python && is_made_by_cpython(frame)))
            hide(frame, READING_MIXED);
        if (i && only_leads_to(frame, frame - 1))
            hide(frame, READING_MIXED | READING_NATIVE | READING_PYTHON);
    }
}
