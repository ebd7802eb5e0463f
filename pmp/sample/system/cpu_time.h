/* Works out from a stream of perf records how long each thread was on a CPU, and where.
 *
 * Switches give the time, and the thread's meter turns that into samples. A perf sample gives the stack for
 * the time that led up to it. Time that none stands for is still counted: as the kernel's if that is hidden
 * from us, else with an unknown stack. */
#pragma once

#include "sample/system/population.h"

typedef struct {
    pid_t pid, tid; /* 0 if it runs no thread that we know of */
    int64_t since;
} Occupant;

typedef struct {
    Population *population;
    int64_t period; /* of the perf samples */
    bool has_switches, kernel_hidden;
    bool throttle_noted;
    int64_t counts_from; /* earlier time is left out */
    Occupant *occupants; /* by CPU */
    size_t cpu_count;
} CpuTime;

/* Takes every record in turn, and passes on to the population what is for that. */
void cpu_time_read(CpuTime *time, size_t cpu, const PerfRecord *record);

/* Says that all records up to `now` have been read. */
void cpu_time_reach(CpuTime *time, int64_t now);

/* Counts what is left of the time of a thread that is gone. */
void cpu_time_end_task(CpuTime *time, Task *task, int64_t now);
