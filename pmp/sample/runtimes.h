/* The language runtimes that pmp can read, and the one that each process runs. */
#pragma once

#include "sample/watched.h"

void runtimes_init(SamplerContext *context);
void runtimes_deinit(SamplerContext *context);
void runtimes_forget_module(SamplerContext *context, const Module *module);

/* Returns whether the process has one. */
bool runtimes_attach(WatchedProcess *process);
void runtimes_detach(WatchedProcess *process);

/* False if it has no runtime. `proof` may be NULL. */
bool runtimes_holds_gil(const WatchedThread *thread, MemoryMatch *proof);
