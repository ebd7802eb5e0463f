/* Building the context's trace, leaf first. */
#pragma once

#include "sample/watched.h"

void trace_begin(SamplerContext *context);

/* A sleeper's kernel frames, if they were asked for. */
void trace_add_kernel_stack(WatchedThread *thread);

/* Adds the context's native stack, which is the capture's, with the Python frames that it runs. */
GilRole trace_add_user_stack(WatchedThread *thread, PythonSample sample);

/* Ends a trace whose rest is unknown. */
void trace_add_truncation(SamplerContext *context);

/* A whole trace, for a stack of which nothing is known. */
void trace_set_unknown(SamplerContext *context);
void trace_set_not_paused(SamplerContext *context);

/* Gives up the modules that no process maps any more. The naming thread destroys them, after the traces that
 * are in the journal already. Cheap to call often. */
void trace_release_modules(SamplerContext *context);
