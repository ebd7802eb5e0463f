/* Samples of whatever runs, with news of each fork, exec, mapping and exit, in order of time.
 *
 * For root in the first PID namespace, if the kernel allows, events watch whole CPUs. Anywhere else that
 * would be refused, or would see outside the namespace. Then events follow given threads and all that those
 * create, and also report when each gets and leaves a CPU.
 *
 * Watching a real CPU would sample strangers, so tests do that only on the emulated machine. Elsewhere
 * tests/programs/mock_cpus.c stands in. */
#pragma once

#include "target/perf_record.h"

typedef struct PerfStream PerfStream;

/* Its samples come more often than once a `tick`, in nanoseconds, and out of step with it. */
PerfStream *perf_stream_create(int64_t tick, KernelSight sight, Error *error);
void perf_stream_destroy(PerfStream *stream);

bool perf_stream_watches_cpus(const PerfStream *stream);
size_t perf_stream_cpu_count(const PerfStream *stream);
int64_t perf_stream_period(const PerfStream *stream);

/* Makes sure that the thread is covered. Returns 0 or an errno. */
int perf_stream_follow(PerfStream *stream, pid_t tid);

/* Closes the events that have no thread left. */
void perf_stream_tidy(PerfStream *stream);

/* Closes all events, until the next perf_stream_follow. */
void perf_stream_stop(PerfStream *stream);

/* Hands over the records up to the time `until`, which has passed. A ring that may be dropping records adds a
 * RECORD_LOST of none, since the kernel reports a loss only once there is room again. */
typedef void PerfReader(void *context, size_t cpu, const PerfRecord *record);
void perf_stream_read(PerfStream *stream, int64_t until, PerfReader *reader, void *context);
