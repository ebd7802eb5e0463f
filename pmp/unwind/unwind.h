/* From a capture to the addresses of its frames. Used by the tick thread alone. */
#pragma once

#include "space/space.h"
#include "symbols/debug_file.h"
#include "unwind/native_stack.h"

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
