/* Samples whatever is on a CPU, in every process that we may: --all, as long as no sleeper is asked for. Its
 * cost follows what runs, not what exists. It takes the place of the family and its ticks. */
#pragma once

#include "sample/watched.h"

typedef struct WholeSystem WholeSystem;

/* NULL if perf events are denied. */
WholeSystem *whole_system_create(SamplerContext *context, Error *error);

/* Traces point to its modules, so it must outlast their naming. */
void whole_system_destroy(WholeSystem *system);

/* While it is not sampling, it has no events on anyone. */
void whole_system_set_sampling(WholeSystem *system, bool sampling);

/* Reads the records so far, and now and then looks for processes that they did not announce. */
void whole_system_survey(WholeSystem *system);

/* The kernel samples on while we are late, so this takes back the missed ticks in `counts`. Returns those
 * and this one. */
uint64_t whole_system_tick(WholeSystem *system, RunCounts *counts);

void whole_system_tell(WholeSystem *system);
