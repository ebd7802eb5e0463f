/* Makes the context's trace of what perf events tell of a running thread. */
#pragma once

#include "sample/watched.h"
#include "target/perf_record.h"

/* With `marks_kernel`, a sample in the kernel that has no frames from there gets one that says so. */
GilRole perf_tracing_from_sample(WatchedThread *thread, const PerfSample *sample, bool marks_kernel);

/* For time in a kernel that we may not look into. */
void perf_tracing_hidden_kernel(SamplerContext *context);

/* How much of the kernel the options ask for and the system allows. False if it allows no perf events. */
bool perf_tracing_choose_sight(SamplerContext *context, KernelSight *sight, Error *error);
