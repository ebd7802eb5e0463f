/* Tells the user of each transfer that a pause has cut short, and of threads that are spared pauses. */
#pragma once

#include "sample/family.h"
#include "target/stopper.h"

typedef struct {
    Error refusal; /* why there are no perf events; its message is empty if there are */
    uint64_t cuts, cuts_noted;
    bool sparing_noted;
} HarmLog;

/* Call after each hold, before any of its threads is paused again. */
void harm_collect(HarmLog *log, Stopper *stopper, Family *family);

void harm_note_sparing(HarmLog *log, WatchedThread *thread);

/* When sampling ends. */
void harm_sum_up(const HarmLog *log, Journal *journal);
