/* One tick: a sample of every thread of every process in a family. */
#pragma once

#include "sample/capture_perf.h"
#include "sample/harm.h"

typedef struct {
    Family *family;
    Stopper *stopper; /* running threads are captured by one of these two, or by both */
    PerfCapturer *capturer;
    HarmLog harm;
    WantedList wanted;
    ThreadList to_look_at, to_go_last, to_try_again;
} Tick;

/* False if threads cannot be captured as the options ask. */
bool tick_init(Tick *tick, Family *family, Error *error);

/* Sets the kernel's copy going for a process's running threads, ahead of slower work. The tick follows. */
void tick_arm_ahead(Tick *tick, WatchedProcess *process);

/* Returns for how long it had to wait for a thread that it caught in the kernel. */
int64_t tick_take(Tick *tick, RunCounts *counts);

/* Counts the last tick's samples that many times more. */
void tick_repeat(Tick *tick, uint64_t ticks);

void tick_deinit(Tick *tick);
