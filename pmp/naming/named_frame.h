/* A stack on its way into the profile. Each fold decides, for one kind of code, which readings show which
 * frames. Strings are borrowed, and NULL where unknown. */
#pragma once

#include "base/vector.h"
#include "runtime/trace.h"
#include "symbols/symbolizer.h"

typedef struct {
    const TraceFrame *origin; /* NULL for a frame that a fold added */
    const char *name, *raw_name;
    const char *module;
    const char *function_file, *file;
    uint32_t first_line, line;
    Language language;
    FunctionRole role;
    unsigned readings; /* a set of Reading */
    bool inlined;
    bool has_symbol;     /* false where `name` is module+offset */
    bool is_entry_point; /* of the program: `_start` */
    bool is_signal_return;
    bool in_c_library;   /* libc and its kin, its loader, or the vdso */
    bool in_interpreter; /* CPython's own code */
} NamedFrame;

typedef VECTOR(NamedFrame) NamedStack; /* leaf first */

/* Shows each run of C library frames as the public function that was called, and hides the start-up ones. */
void fold_c_library(NamedStack *stack, Symbolizer *symbolizer);

/* Hides what compilers and binding generators put around a function: Cython's wrappers and helpers, f2py's
 * wrappers, the head of a split function, and the trampolines of `python -X perf`. */
void fold_glue(NamedStack *stack);

/* Hides the eval loop, call plumbing and start-up frames from the mixed reading. Runs last. `kinds`
 * remembers what each name is, by its address. */
void fold_interpreter(NamedStack *stack, Map *kinds);
