/* Reading the tasks of one kind, while they change.
 *
 * A round reads them all through a page cache, so one that runs meanwhile can give a stack that never was. A
 * stack therefore counts only once two readings in a row, the second direct, have agreed on it. From then on
 * it is known, and counts at first sight for any task: asking again would favour the stacks that last. */
#pragma once

#include "sample/watched.h"

/* Returns whether the list had room for them all. */
bool task_table_read_all(TaskTable *table, WatchedProcess *process);

/* Reads one as it is now. False if it has ended: `seen.state` is then TASK_ABSENT. */
bool task_table_read_again(TaskTable *table, WatchedProcess *process, WatchedTask *task);

/* Holds a thread's samples of tasks that cannot be told. */
WatchedTask *task_table_stand_in(TaskTable *table, pid_t tid);

void task_table_set_root(TaskTable *table, WatchedTask *task, uint64_t root);

/* A reading that failed gives the stack "[truncated]". */
Trace task_table_stack(const TaskTable *table, const WatchedTask *task);

void task_table_drop_ended(TaskTable *table, WatchedProcess *process);

/* Drops all of its tasks, at an exec or an exit, before the runtime is detached. */
void task_tables_clear(WatchedProcess *process);
