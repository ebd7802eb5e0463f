/* Turns a thread's time on a CPU into samples, as schedule.h does with wall time: each slot of one period
 * has a sample at a random point. So a thread that runs for less than a period has a chance in proportion,
 * and none stays in step with the samples. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t period;
    int64_t to_point;    /* time until the next sample */
    int64_t after_point; /* and from there to the end of its slot */
    uint64_t random;
} Meter;

void meter_start(Meter *meter, int64_t period, uint64_t seed);

/* Returns the samples that fall in the next `time` nanoseconds. */
uint64_t meter_run(Meter *meter, int64_t time);
