/* Attaches to the targets in the way that the options ask for, and samples them. It belongs to the tick
 * thread. */
#pragma once

#include "journal/journal.h"
#include "sample/options.h"

typedef struct Sampler Sampler;

/* Checks that the targets can be sampled, and lets a launched command start. NULL on failure. */
Sampler *sampler_create(const RecorderOptions *options, Journal *journal, Error *error);

/* Lets go of the targets, but keeps the modules and names that traces point to. */
void sampler_detach(Sampler *sampler);
void sampler_destroy(Sampler *sampler);

/* Notices births and deaths. False once there is nothing left to sample. */
bool sampler_survey(Sampler *sampler, bool tick_follows);

/* Call after a survey. Adds to `counts` the time for which threads were held. Returns the ticks that
 * were taken: one, or more if the kernel has sampled on through missed ones. */
uint64_t sampler_tick(Sampler *sampler, RunCounts *counts);

/* For how long a call of the target's, which that tick has sampled, kept it waiting. The tick then stands for
 * those that fell due meanwhile. */
int64_t sampler_time_hindered(const Sampler *sampler);
void sampler_repeat_tick(Sampler *sampler, uint64_t ticks);

/* Call before sleeping until that time. It may use up some of it. */
void sampler_linger(Sampler *sampler, int64_t until);

/* Call when sampling starts and when it pauses. */
void sampler_set_sampling(Sampler *sampler, bool sampling);

/* After a reset: a sleeper's stack may have been lost to an overflow, and is not told again by itself. */
void sampler_forget_stacks(Sampler *sampler);

/* After the last tick: waits a little for the threads that have yet to stop. */
void sampler_finish(Sampler *sampler, int64_t duration);

/* After that: see recorder_succeeded. */
bool sampler_succeeded(Sampler *sampler, Error *error);

/* Puts every sample so far into the journal. */
void sampler_tell(Sampler *sampler);
