/* When to tick. Time is cut into slots of one period, and each slot gets one tick at a random moment, so the
 * rate is exact and no periodic program stays in step with it. A slot that passes unused is missed for good.
 */
#pragma once

#include <stdint.h>

typedef struct {
    double period; /* nanoseconds */
    int64_t origin;
    uint64_t slot;  /* the next to be used */
    int64_t moment; /* in it */
    int64_t rest_until;
    uint64_t rested_slots; /* that the rest uses up */
    uint64_t random;
} Schedule;

typedef struct {
    uint64_t missed;
    uint64_t skipped; /* those of the missed that pmp gave up so that the target could run */
} Lapse;

/* The first tick is due at once, unless it is delayed to a random moment like the rest. */
void schedule_start(Schedule *schedule, double frequency, int64_t now, uint64_t seed);
void schedule_delay_first(Schedule *schedule);

int64_t schedule_due(const Schedule *schedule);

/* Moves to the slot that `now` lies in, and returns the slots passed over. */
Lapse schedule_catch_up(Schedule *schedule, int64_t now);

/* After a tick that ended at `now`, took `work`, and held the target for `held` of that. */
void schedule_advance(Schedule *schedule, int64_t now, int64_t work, int64_t held);

/* Before that: uses up the slots whose moments came in the `span` that has just ended, and says how many. */
uint64_t schedule_pass_over(Schedule *schedule, int64_t span, int64_t now);
