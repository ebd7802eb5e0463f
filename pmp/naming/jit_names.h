/* Names code that belongs to no file, from its process's perf map. All zeros is an empty JitNames. */
#pragma once

#include "base/hash.h"
#include "naming/named_frame.h"
#include "symbols/perf_map.h"

typedef struct {
    Map sources;
} JitNames;

/* As namer_add_jit_source and namer_forget_jit_source. */
void jit_names_add(JitNames *names, uint64_t jit_source, PerfMapWriter writer);
void jit_names_forget(JitNames *names, uint64_t jit_source);
void jit_names_deinit(JitNames *names);

/* The frame's strings are kept in `strings`. */
NamedFrame jit_names_find(JitNames *names, const TraceFrame *origin, Interner *strings);
