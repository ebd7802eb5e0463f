/* The system's processes and threads, as perf records tell of them. Most are never sampled, and cost only an
 * entry here: the profile hears of one with its first sample. */
#pragma once

#include "sample/system/meter.h"
#include "sample/watched.h"
#include "space/recorded_space.h"
#include "target/perf_record.h"

typedef struct Resident Resident;

typedef struct {
    Resident *resident;
    pid_t tid;
    char name[THREAD_NAME_SIZE];
    int64_t exited_at; /* 0 while it lives */
    WatchedThread *watched;

    Meter meter;
    int64_t unplaced; /* time on a CPU that the meter has yet to be given */
    uint64_t cpus;    /* bit N % 64: it has run on CPU N */
} Task;

struct Resident {
    pid_t pid;
    char name[THREAD_NAME_SIZE];
    VECTOR(Task *) tasks;
    RecordedSpace mappings;
    bool stale;          /* records were lost since its mappings were read */
    bool newly_followed; /* a thread may have been born while the others were being followed */
    int64_t known_since, sampled_at;
    uint64_t first_tick;
    WatchedProcess *watched;
};

typedef struct {
    SamplerContext *context;
    RecordedFiles *files;
    VECTOR(Resident *) residents;
    Map by_pid, by_tid;
    uint64_t ticks;
    uint64_t seed;
    bool late_gil_noted;
} Population;

void population_init(Population *population, SamplerContext *context);
void population_deinit(Population *population);

Resident *population_find_process(const Population *population, pid_t pid);
Task *population_find(const Population *population, pid_t pid, pid_t tid);

/* The thread; one that is new is learned from /proc, with its process. */
Task *population_meet(Population *population, pid_t pid, pid_t tid);

/* Takes in a record of a fork, an exec, a name, a mapping or a loss. */
void population_learn(Population *population, const PerfRecord *record);

/* Forgets the threads that exited before `time`, and the processes that have none left. */
void population_bury(Population *population, int64_t time);

/* The thread as the profile knows it, with its process ready for unwinding. */
WatchedThread *population_watch(Population *population, Task *task);

/* Counts `ticks` more, and reads the GIL of each interpreter that has run lately. */
void population_tick(Population *population, uint64_t ticks);

/* Call it straight after reading the records, which tell of any exec. */
void population_refresh_titles(Population *population);

/* Brings the journal up to date. */
void population_flush(Population *population);
