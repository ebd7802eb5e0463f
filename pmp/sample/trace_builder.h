/* Building the context's trace, leaf first. */
#pragma once

#include "sample/watched.h"
#include "target/perf_record.h"

void trace_begin(SamplerContext *context);

/* A sleeper's kernel frames, if they were asked for. */
void trace_add_kernel_stack(WatchedThread *thread);

/* Adds the context's native stack, which is the capture's, with the runtime's frames that it runs. */
GilRole trace_add_user_stack(WatchedThread *thread, RuntimeSample sample);

/* A whole trace, for a stack of which nothing is known. */
void trace_set_unknown(SamplerContext *context);
void trace_set_not_paused(SamplerContext *context);

/* Makes it the part of `whole` from its innermost frame of the runtime up, or unknown if there is none. */
void trace_set_runtime_part(SamplerContext *context, const Trace *whole);

/* With `marks_kernel`, a sample in the kernel that has no frames from there gets one that says so. */
GilRole trace_from_perf_sample(WatchedThread *thread, const PerfSample *sample, bool marks_kernel);

/* For time in a kernel that we may not look into. */
void trace_set_hidden_kernel(SamplerContext *context);

/* How much of the kernel the options ask for and the system allows. False if it allows no perf events. */
bool trace_choose_kernel_sight(SamplerContext *context, KernelSight *sight, Error *error);

/* Gives up the modules that no process maps any more. The naming thread destroys them, after the traces that
 * are in the journal already. Cheap to call often. */
void trace_release_modules(SamplerContext *context);
