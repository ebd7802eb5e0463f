/* The language runtimes that pmp can read, and the one that each process runs. */
#pragma once

#include "sample/watched.h"

void runtimes_init(SamplerContext *context);
void runtimes_deinit(SamplerContext *context);
void runtimes_forget_module(SamplerContext *context, const Module *module);

/* Returns whether the process has one. */
bool runtimes_attach(WatchedProcess *process);

/* Finds one by the code that a thread runs, whatever its file is called, unless one has started already.
 * Returns whether the process's runtime has changed. */
bool runtimes_find_on_stack(WatchedProcess *process, const NativeStack *stack);
void runtimes_detach(WatchedProcess *process);

/* False if it has no runtime. `proof` may be NULL. */
bool runtimes_holds_gil(const WatchedThread *thread, MemoryMatch *proof);
