/* A stack on its way into the profile. Each fold decides, for one kind of code, which readings show which
 * frames. Strings are borrowed, and NULL where unknown. */
#pragma once

#include "base/vector.h"
#include "record/trace.h"

typedef struct {
    const TraceFrame *origin; /* NULL for a frame that a fold added */
    const char *name, *raw_name;
    const char *module;
    const char *function_file, *file;
    uint32_t first_line, line;
    Language language;
    unsigned readings; /* a set of Reading */
    bool inlined;
    bool has_symbol;     /* false where `name` is module+offset */
    bool in_c_library;   /* libc, its loader, libpthread or the vdso */
    bool in_interpreter; /* CPython's own code */
} NamedFrame;

typedef VECTOR(NamedFrame) NamedStack; /* leaf first */

/* Hides the eval loop, call plumbing and start-up frames from the mixed reading. Runs after the other folds.
 */
void fold_interpreter(NamedStack *stack);
