/* Samples threads by pausing them. */
#pragma once

#include "sample/watched.h"
#include "target/stopper.h"

/* Gives each wanted thread a stack. Those that were not caught or called exec stay in the list, and so do
 * those that outgrew their copy, unless this is the last try. Returns the nanoseconds of the hold. */
int64_t capture_ptrace_threads(Stopper *stopper, WantedList *wanted, bool last_try);

/* Makes the context's trace that of one thread, and adds to the time `held`. False unless it was caught
 * whole, and in user code. */
bool capture_ptrace_retake(Stopper *stopper, WatchedThread *thread, GilRole *gil, int64_t *held);

/* For a thread that is late: gives it its stack if that has arrived, and ends the wait if it never will. */
void capture_ptrace_collect_late(WatchedThread *thread);
