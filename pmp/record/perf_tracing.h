/* Counts samples of a running thread, from what perf events tell of it. */
#pragma once

#include "record/watched.h"
#include "target/perf_record.h"

/* With `marks_kernel`, a sample in the kernel that has no frames from there gets one that says so. */
void perf_tracing_count(WatchedThread *thread, const PerfSample *sample, bool marks_kernel, uint64_t count);

/* For time of which no stack is known. */
void perf_tracing_count_unknown(WatchedThread *thread, uint64_t count);
void perf_tracing_count_hidden_kernel(WatchedThread *thread, uint64_t count);

/* How much of the kernel the options ask for and the system allows. False if it allows no perf events. */
bool perf_tracing_choose_sight(Workbench *bench, KernelSight *sight, Error *error);
