/* The result of unwinding, and the methods that can give it. */
#pragma once

#include "symbols/module.h"
#include "target/capture.h"

/* Of a deeper stack both ends are kept, unless it is deeper than the second limit too. */
enum { MAX_NATIVE_FRAMES = 8192, MOST_NATIVE_STEPS = 1 << 20 };

typedef enum { UNWIND_AUTO, UNWIND_LIBUNWIND, UNWIND_FRAME_POINTER } UnwindMethod;

typedef enum {
    UNWIND_AT_ROOT,
    UNWIND_TOO_DEEP,
    UNWIND_OUT_OF_COPY,    /* the walk needs `missing_address` */
    UNWIND_NEEDS_REGISTER, /* a sleeper's stack cannot be walked without a register that only a stop gives */
    UNWIND_LOST,           /* no rule, or nonsense */
} UnwindEnd;

/* A trampoline that is returned to at its first byte, as after a signal handler, is not `is_return`. */
typedef struct {
    Module *module;   /* NULL in code that belongs to no file */
    uint64_t address; /* a file address; a runtime address where there is no module */
    uint64_t sp;      /* the frame's locals lie from here up to the next frame's sp */
    bool is_return;   /* `address` follows a call; false at the leaf and where a signal interrupted */
} NativeFrame;

typedef struct {
    size_t count;
    size_t gap; /* frames were left out before this index; or 0 */
    UnwindEnd end;
    bool is_rough; /* a sleeper's calling function is known, but not which call in it */
    bool has_go;   /* has Go frames; Go moves threads between stacks */
    uint64_t missing_address;
    uint64_t used_up_to[CAPTURE_WINDOWS];  /* end of the highest read in each window, or 0 */
    NativeFrame frames[MAX_NATIVE_FRAMES]; /* leaf first; every one is true, however the walk ended */
} NativeStack;
