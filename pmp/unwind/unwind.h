/* From a capture to the addresses of its frames. Used by the tick thread alone. */
#pragma once

#include "space/space.h"
#include "symbols/debug_search.h"
#include "target/capture.h"

enum { MAX_NATIVE_FRAMES = 1024 };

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
    UnwindEnd end;
    bool is_rough; /* a sleeper's caller is known, but only a stop would tell where in it */
    bool has_go;   /* whose threads move between stacks */
    uint64_t missing_address;
    uint64_t used_up_to[CAPTURE_WINDOWS];  /* end of the highest read in each window, or 0 */
    NativeFrame frames[MAX_NATIVE_FRAMES]; /* leaf first; every one is true, however the walk ended */
} NativeStack;

typedef struct Unwinder Unwinder;

/* `search` outlives the unwinder, and so does each module that it meets, unless it is told to forget it. */
Unwinder *unwinder_create(UnwindMethod method, const DebugSearch *search);
void unwinder_destroy(Unwinder *unwinder);
void unwinder_forget_module(Unwinder *unwinder, const Module *module);
void unwinder_walk(Unwinder *unwinder, AddressSpace *space, const Capture *capture, NativeStack *stack);

/* The registers of one frame of a running thread's `stack`, which the last walk gave. Above the leaf, only
 * those that calls preserve are known; none is, if the frame cannot be reached step by step. */
Registers unwinder_registers_at(Unwinder *unwinder, AddressSpace *space, const Capture *capture,
                                const NativeStack *stack, size_t index);
