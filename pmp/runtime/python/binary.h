/* What an interpreter's ELF file says about it. Only exported symbols are relied on. */
#pragma once

#include "runtime/python/heap.h"
#include "symbols/module.h"

enum { GIL_TAKER_COUNT = 5 };

/* All addresses are file addresses, and 0 where there is no such thing. */
typedef struct {
    Module *module;
    uint32_t version; /* 0 if it is older than any that pmp knows */
    bool supported;
    Layout layout;
    const char *state_symbol; /* _PyRuntime; before 3.7 _PyThreadState_Current */
    uint64_t state, type_of_types;
    Span eval, cold_eval; /* the eval loop; the part of it that the compiler moved away */
    /* Before 3.7. */
    uint64_t interpreters, gil_switches;
    Span variables, acquire_lock, gil_takers[GIL_TAKER_COUNT];
} Binary;

/* False if the module holds no CPython. */
bool binary_read(Module *module, Binary *binary);
