/* Turns traces into the profile's stacks. It may take seconds over large debug files, so it runs on a thread
 * of its own, and takes the profile's lock only to add what it has found. */
#pragma once

#include <pthread.h>

#include "profile/profile.h"
#include "runtime/trace.h"
#include "symbols/debug_file.h"
#include "symbols/perf_map.h"

typedef struct Namer Namer;

/* Without `wants_lines` it skips debug information that only lines would need. `search` outlives it. */
Namer *namer_create(Profile *profile, pthread_mutex_t *profile_lock, const DebugSearch *search,
                    bool wants_lines);
void namer_destroy(Namer *namer);

/* Says where the perf map for frames with this `jit_source` would be. The namer closes the root. */
void namer_add_jit_source(Namer *namer, uint64_t jit_source, PerfMapWriter writer);
void namer_forget_jit_source(Namer *namer, uint64_t jit_source);

/* Destroys a module that no later trace will point to. */
void namer_release_module(Namer *namer, Module *module);

StackId namer_name(Namer *namer, const TraceFrame *frames, size_t depth);

/* `stack` is that of a thread that waits on it. */
StringId namer_name_object(Namer *namer, const TraceObject *object, StackId stack);

/* Call it, with the lock held, before the profile starts over. */
void namer_forget_profile(Namer *namer);

/* Brings the notes about names up to date, such as how to get the symbols that much of the profile lacks. */
void namer_add_notes(Namer *namer);

/* The same now and then, for a profile that is watched as it grows. Cheap to call often. */
void namer_refresh_notes(Namer *namer);
