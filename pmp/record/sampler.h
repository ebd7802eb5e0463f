/* Attaches to the targets in the way that the options ask for: it chooses the source of samples, and counts
 * calls beside it. It belongs to the tick thread. */
#pragma once

#include "count/call_counter.h"
#include "sample/source.h"
#include "sample/watched.h"

typedef struct {
    SamplerContext context;
    Source *source;
    CallCounter *counter; /* or NULL */
    bool counting;
} Sampler;

/* Checks that the targets can be sampled, and lets a launched command start. NULL on failure. */
Sampler *sampler_create(const RecorderOptions *options, Journal *journal, Error *error);

/* One that has only its context, and no source. */
Sampler *sampler_create_unattached(const RecorderOptions *options, Journal *journal);

/* Lets go of the targets, but keeps the modules and names that traces point to. */
void sampler_detach(Sampler *sampler);
void sampler_destroy(Sampler *sampler);

/* As in Source, for the counts of calls too. */
void sampler_set_sampling(Sampler *sampler, bool sampling);
void sampler_flush(Sampler *sampler);
void sampler_finish(Sampler *sampler, int64_t duration);

/* After that: see recorder_succeeded. */
bool sampler_succeeded(Sampler *sampler, Error *error);
