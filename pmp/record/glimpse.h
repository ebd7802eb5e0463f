/* Samples runnable threads from the kernel's copy of their stacks, without pausing them.
 *
 * Ticks decide how many samples a thread gets, as in the other modes: it is owed one for each tick that finds
 * it runnable. A trigger says where it was, as soon as it has a CPU. Ticks also decide whether it holds the
 * GIL: a holder that had to queue has been asked for it meanwhile, and gives it up before it can be read. */
#pragma once

#include "record/harm.h"
#include "record/look.h"

typedef struct Glimpser Glimpser;

/* NULL if perf events are denied. */
Glimpser *glimpser_create(Family *family, Error *error);
void glimpser_destroy(Glimpser *glimpser);

/* Lets it pause a thread whose copy has fallen short. */
void glimpser_allow_retakes(Glimpser *glimpser, Stopper *stopper, HarmLog *harm);

/* Asks for a copy; false if none is to be had. It is then either expected, as this tick's sample, or not. */
bool glimpse_arm(Glimpser *glimpser, WatchedThread *thread);
void glimpse_expect(Glimpser *glimpser, const Wanted *wanted);
void glimpse_cancel(WatchedThread *thread);

/* Waits a moment for the expected samples. */
void glimpse_await(Glimpser *glimpser, RunCounts *counts);

/* If the last tick's sample was a copy, counts it that many times more. */
void glimpse_repeat(WatchedThread *thread, uint64_t ticks);

/* Between ticks: takes late samples that will not keep as they come, ending by the time `until`. */
void glimpse_linger(Glimpser *glimpser, int64_t until);

/* Takes the samples that came later. Call before threads are listed, as some may have exited since. */
void glimpse_collect(Glimpser *glimpser);

/* When sampling ends or pauses. What is still owed after a last wait is counted with an unknown stack. */
void glimpse_settle(Glimpser *glimpser);
