/* Keeps a recording's list of stalls up to date, before its timeline can be coarsened or cut into pieces. */
#pragma once

#include "profile/profile.h"

#define SHORTEST_STALL (100 * MILLISECOND)
enum { FEWEST_TICKS_OF_A_STALL = 6 }; /* fewer could be chance, in any thread */

typedef struct StallWatch StallWatch;

/* `shortest` may lower SHORTEST_STALL, or be 0. The watch is void once the profile is reset. */
StallWatch *stall_watch_create(Profile *profile, int64_t shortest);
void stall_watch_destroy(StallWatch *watch);

/* The thread has run since its latest sample, and is asleep in the same stack again. */
void stall_watch_note_wakeup(StallWatch *watch, ThreadId thread);

/* Recent stalls are judged anew each time, and can change or go. */
void stall_watch_update(StallWatch *watch);
