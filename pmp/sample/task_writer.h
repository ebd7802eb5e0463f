/* What the journal is told of tasks. Like a thread, a task gets a sample on each of its process's ticks until
 * it is told otherwise, so one that is parked costs nothing there. */
#pragma once

#include "sample/watched.h"

/* Where it is from this tick on. `stack` is its own, or with a host that thread's frames. */
void write_task(WatchedProcess *process, WatchedTask *task, const Trace *stack);

/* After all of the table's are written: the chain of tasks that it awaits. */
void write_task_blame(WatchedProcess *process, const TaskTable *table, WatchedTask *task);

/* Its samples so far. */
void write_task_samples(WatchedProcess *process, WatchedTask *task);
void write_task_gone(WatchedProcess *process, WatchedTask *task);
