/* Vouching for all of a process's idle threads with one system call.
 *
 * The process's CPU clock, less the run times of its active threads, moves only if an idle one has run. But
 * it moves once that run is accounted, which can be some milliseconds late. So a thread counts as idle only
 * if it has not run for long, and when one does wake, all are looked at one by one for a while. */
#pragma once

#include "record/watched.h"

/* The threads that must be looked at on this tick. Looking at them changes the list. */
const ThreadList *idle_choose_threads(WatchedProcess *process);

/* Has it looked at on every tick. */
void idle_activate(WatchedThread *thread);

/* For a thread that is found to have run. */
void idle_note_movement(WatchedThread *thread);

/* Decides afresh which threads are idle. */
void idle_sort_threads(WatchedProcess *process);
