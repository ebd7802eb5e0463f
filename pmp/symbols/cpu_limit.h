/* Abandons a computation that untrusted input has sent into a very long loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Calls `work`, which must be safe to leave at any point: it holds no lock and no resource. False if it was
 * cut short after `nanoseconds` of CPU time, or could not be timed. Uses SIGVTALRM, in the calling thread
 * alone. */
bool cpu_limit_run(int64_t nanoseconds, void (*work)(void *), void *argument);
