/* Samples threads by pausing them. */
#pragma once

#include "record/look.h"
#include "target/stopper.h"

/* Gives each wanted thread a stack. Unless this is the last try, those that were not caught, outgrew their
 * copy or called exec stay in the list. Returns the nanoseconds of the hold. */
int64_t pause_threads(Stopper *stopper, WantedList *wanted, bool last_try);

/* For a thread that is late: gives it its stack if that has arrived, and ends the wait if it never will. */
void pause_collect_late(WatchedThread *thread);
