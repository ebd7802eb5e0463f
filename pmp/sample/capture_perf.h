/* Samples runnable threads from the kernel's copy of their stacks, without pausing them.
 *
 * Ticks decide how many samples a thread gets, as in the other modes: it is owed one for each tick that finds
 * it runnable. A trigger says where it was, as soon as it has a CPU. Ticks also decide whether it holds the
 * GIL: a holder that had to queue has been asked for it meanwhile, and gives it up before it can be read. */
#pragma once

#include "sample/harm.h"

typedef struct PerfCapturer PerfCapturer;

/* With a stopper, it may pause a thread whose copy has fallen short. NULL if perf events are denied. */
PerfCapturer *perf_capturer_create(Family *family, Stopper *stopper, HarmLog *harm, Error *error);
void perf_capturer_destroy(PerfCapturer *capturer);

/* Asks for a copy; false if none is to be had. It is then either expected, as this tick's sample, or not. */
bool capture_perf_arm(PerfCapturer *capturer, WatchedThread *thread);
void capture_perf_expect(PerfCapturer *capturer, const Wanted *wanted);
void capture_perf_cancel(WatchedThread *thread);

/* After a tick: makes triggers for sleepers that are likely to need one. */
void capture_perf_stock(PerfCapturer *capturer, WatchedProcess *process);

/* Waits a moment for the expected samples. */
void capture_perf_await(PerfCapturer *capturer, RunCounts *counts);

/* If the last tick's sample was a copy, counts it that many times more. */
void capture_perf_repeat(WatchedThread *thread, uint64_t ticks);

/* Between ticks, up to `until`: takes late samples as they arrive, where waiting would make them stale. */
void capture_perf_linger(PerfCapturer *capturer, int64_t until);

/* Takes the samples that came later. Call before threads are listed, as some may have exited since. */
void capture_perf_collect(PerfCapturer *capturer);

/* When sampling ends or pauses. What is still owed after a last wait is counted with an unknown stack. */
void capture_perf_settle(PerfCapturer *capturer);
