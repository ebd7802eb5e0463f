/* A trace is a stack before naming: what the tick thread hands to the naming thread. Leaf first, with
 * a runtime's frames just before the native frame that runs them. Equal traces have equal bytes.
 *
 * A trace must reach the journal before the next trace_release_modules, or hold its modules. Its other
 * pointers live as long as the recorder. */
#pragma once

#include "base/hash.h"
#include "runtime/runtime.h"

typedef enum {
    TRACE_NATIVE,
    TRACE_ANONYMOUS, /* code in no file; a perf map may name it */
    TRACE_RUNTIME,
    TRACE_KERNEL,
    TRACE_TRUNCATED,  /* the last frame of a stack that did not reach its root */
    TRACE_LEFT_OUT,   /* the middle of a very deep stack */
    TRACE_NOT_PAUSED, /* the whole stack of a thread that was spared a pause */
} TraceKind;

typedef struct {
    union {
        Module *module;                  /* TRACE_NATIVE */
        uint64_t jit_source;             /* TRACE_ANONYMOUS: see namer_add_jit_source */
        const RuntimeFunction *function; /* TRACE_RUNTIME */
        const char *kernel_name;         /* TRACE_KERNEL; NULL to look `address` up instead */
    };
    uint64_t address; /* as in NativeFrame; for a runtime's frame, the line */
    uint32_t kind;    /* a TraceKind */
    uint32_t is_return;
} TraceFrame;

typedef VECTOR(TraceFrame) Trace;

static inline uint64_t trace_hash(const Trace *trace)
{
    return hash_bytes(trace->items, trace->count * sizeof *trace->items);
}

/* Makes `kept` a copy of `trace`, or with NULL empty, and holds its modules meanwhile. */
static inline void trace_keep(Trace *kept, const Trace *trace)
{
    VECTOR_FOR_EACH (frame, kept)
        module_drop(frame->kind == TRACE_NATIVE ? frame->module : NULL);
    VECTOR_FREE(kept);
    for (size_t i = 0; trace && i < trace->count; i++) {
        VECTOR_PUSH(kept, trace->items[i]);
        module_hold(trace->items[i].kind == TRACE_NATIVE ? trace->items[i].module : NULL);
    }
}

/* What a sleeper waits on, before naming. */
typedef struct {
    ObjectKind kind;
    const char *label; /* the whole name; or, with an address, what kind of thing is there */
    uint64_t process, address;
    Module *module; /* if it is one of a module's variables, at this address */
    uint64_t file_address;
} TraceObject;
