/* Samples runnable threads without pausing them: what --stop=never does in place of pause.h.
 *
 * Ticks decide how many samples a thread gets, as in the other modes: it is owed one for each tick that finds
 * it runnable. A trigger says where it was, as soon as it has a CPU. Ticks also decide whether it holds the
 * GIL: a holder that had to queue has been asked for it meanwhile, and gives it up before it can be read. */
#pragma once

#include "record/family.h"
#include "record/look.h"

typedef struct Glimpser Glimpser;

/* NULL if perf events are denied. */
Glimpser *glimpser_create(Family *family, Error *error);
void glimpser_destroy(Glimpser *glimpser);

/* Empties the list, and waits a moment for the samples. */
void glimpse_threads(Glimpser *glimpser, WantedList *wanted, RunCounts *counts);

/* Between ticks: takes the late samples of Python threads as they come, ending by the time `until`. */
void glimpse_linger(Glimpser *glimpser, int64_t until);

/* Takes the samples that came later. Call before threads are listed, as some may have exited since. */
void glimpse_collect(Glimpser *glimpser);

/* When sampling ends or pauses. What is still owed after a last wait is counted with an unknown stack. */
void glimpse_settle(Glimpser *glimpser);
