/* Samples whatever is on a CPU, in every process that we may: --all, as long as no sleeper is asked for. Its
 * cost follows what runs, not what exists. */
#pragma once

#include "sample/source.h"
#include "sample/watched.h"

/* NULL if perf events are denied. */
Source *whole_system_create(SamplerContext *context, Error *error);
