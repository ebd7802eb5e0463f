/* Notices work that is over before a sample of it can be taken, and says so.
 *
 * Some tens of microseconds pass between seeing a thread run and capturing it. Where threads live or run for
 * little longer than that, the start of their work is missed. */
#pragma once

#include "sample/watched.h"

/* For each tick that finds the thread runnable. */
void brevity_note_running(WatchedThread *thread);

/* For the first sample of a thread that was born while we watched. */
void brevity_note_newborn(WatchedThread *thread, bool was_captured);

/* For a thread that has run between its last look and `now`. */
void brevity_note_progress(WatchedThread *thread, Progress now);

/* Compares the running samples with the CPU time that the kernel has counted since the last call. */
void brevity_audit(WatchedProcess *process);
void brevity_restart_audit(WatchedProcess *process);

/* A copy of it has just been asked for. For a newborn that takes time, in which it moves on. */
void brevity_note_armed(WatchedThread *thread);
