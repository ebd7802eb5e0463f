/* The birth and death of a watched process, and of its threads. */
#pragma once

#include "sample/watched.h"

/* NULL if the process is gone. Only its threads are known until it is introduced, which is slower. A `parent`
 * stands in for a fork that has exited by then; it may be NULL. */
WatchedProcess *watched_process_create(SamplerContext *context, pid_t pid);
void watched_process_introduce(WatchedProcess *process, const WatchedProcess *parent);
void watched_process_destroy(WatchedProcess *process);

/* For a process that perf records tell of, which may be gone. Its space starts empty, and its threads are the
 * caller's to add, to mark as gone, and to drop. */
WatchedProcess *watched_process_create_recorded(SamplerContext *context, pid_t pid, const char *name,
                                                MappingSource mappings);
WatchedThread *watched_process_add_thread(WatchedProcess *process, pid_t tid);
void watched_process_drop_dead_threads(WatchedProcess *process);

/* Drops dead threads, and sets `gone` when none is left. Appends new ones, and returns how many. */
size_t watched_process_list_threads(WatchedProcess *process);
