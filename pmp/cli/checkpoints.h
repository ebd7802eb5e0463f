/* Saves the profile every few seconds while the view has the main thread. */
#pragma once

#include "base/clock.h"
#include "cli/destinations.h"

/* With the second that samples can take to reach the profile, a kill loses less than five. */
#define CHECKPOINT_PERIOD (3 * SECOND)

typedef struct Checkpoints Checkpoints;

/* Leave `destinations` alone until they are stopped. */
Checkpoints *checkpoints_start(Destinations *destinations, Recorder *recorder);
void checkpoints_stop(Checkpoints *checkpoints);
