/* One tick: a sample of every thread of every process in a family. */
#pragma once

#include "record/glimpse.h"
#include "target/stopper.h"

typedef struct {
    Family *family;
    Stopper *stopper; /* one of these two catches the running threads */
    Glimpser *glimpser;
    WantedList wanted;
    ThreadList to_look_at, lately_runnable;
} Tick;

void tick_take(Tick *tick, RunCounts *counts);
void tick_deinit(Tick *tick);
