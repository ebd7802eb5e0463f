/* How much of a runnable thread's time is spent waiting for a CPU, and what limits its process.
 *
 * It comes from the scheduler's own totals. Whether a thread has a CPU at the moment of a tick would not do:
 * pmp may be the one that has taken it. */
#pragma once

#include "sample/watched.h"

/* For a running thread that the journal knows. Cheap to call often. */
void queueing_write_share(WatchedThread *thread);

/* Reads nothing unless the process's threads have queued. */
void queueing_write_limits(WatchedProcess *process);
