/* Building the workbench's trace, leaf first. */
#pragma once

#include "record/watched.h"

void tracing_begin(Workbench *bench);

/* A sleeper's kernel frames, if they were asked for. */
void tracing_add_kernel_stack(WatchedThread *thread);

/* Adds the workbench's native stack, which is the capture's, with the Python frames that it runs. */
GilRole tracing_add_user_stack(WatchedThread *thread, PythonSample sample);

/* Ends a trace whose rest is unknown. */
void tracing_add_truncation(Workbench *bench);

/* A whole trace, for a stack of which nothing is known. */
void tracing_unknown(Workbench *bench);
void tracing_not_paused(Workbench *bench);

/* Gives up the modules that no process maps any more. The naming thread destroys them, after the traces that
 * are in the journal already. Cheap to call often. */
void tracing_release_modules(Workbench *bench);
