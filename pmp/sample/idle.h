/* Leaves out of a tick the sleepers that are known not to have run.
 *
 * With perf events, each thread has a switch watch, which is exact.
 *
 * Until most threads have one, the process's CPU clock vouches for all its idle threads at once: less the run
 * times of its active threads, it moves only if an idle one has run. But it moves once that run is accounted,
 * which can be some milliseconds late. So a thread counts as idle only if it has not run for long, and when
 * one does wake, all are looked at one by one for as long again. */
#pragma once

#include "sample/watched.h"

/* The threads that the clock does not vouch for on this tick. Looking at them changes the list. */
const ThreadList *idle_choose_threads(WatchedProcess *process);

/* Whether it is worth asking if a settled thread has been woken, and is queueing for a CPU. */
bool idle_is_likely_to_wake(const WatchedThread *thread);

/* Asking takes a system call, so only the threads that ran last count as likely, where there are many. */
void idle_fit_wake_window(SamplerContext *context, size_t likely_to_wake);

/* Has it looked at on every tick. */
void idle_activate(WatchedThread *thread);

/* For a thread that is found to have run. */
void idle_note_movement(WatchedThread *thread);

/* Gives watches to some of the threads that lack one, and takes those that cost too much. Call after a tick.
 */
void idle_watch_threads(WatchedProcess *process);

/* Decides afresh which threads are idle. */
void idle_sort_threads(WatchedProcess *process);

/* Asks /proc only if the thread's watch has seen something since the last yes. */
bool idle_is_runnable(WatchedThread *thread);
