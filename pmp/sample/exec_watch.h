/* Keeps up with what a process has loaded: its modules, its interpreter, and exec. */
#pragma once

#include "sample/watched.h"

/* Before the process's threads are looked at. Reads the GIL, if there is one, and counts that reading for
 * `ticks`: as many as the samples that it is compared with stand for. */
void exec_watch_begin_tick(WatchedProcess *process, uint64_t ticks);

/* Counts that reading for more ticks. */
void exec_watch_repeat_tick(WatchedProcess *process, uint64_t ticks);

/* Between looking at threads and unwinding them. False if there was an exec: earlier captures are void. */
bool exec_watch_check(WatchedProcess *process, pid_t tid);

/* The same for the kernel's copy of a thread, which may be later than the tick's other captures. */
bool exec_watch_check_after_copy(WatchedThread *thread);

/* Has even the stacks of its sleepers read again. */
void exec_watch_forget_stacks(WatchedProcess *process);
