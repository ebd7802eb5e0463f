/* Judges what kind of wait a sample is. Idle means waiting for work: an accept, a poll loop, a pool's queue.
 * It goes by the wait, by its callers' names and number, and by whether anyone waits for the thread. */
#pragma once

#include "profile/origin.h"

typedef enum {
    WAIT_NONE, /* it runs, or its state is unknown */
    WAIT_IDLE,
    WAIT_LOCK, /* by its object, or by the names of its callers: a database's own locks are built on
                  conditions */
    WAIT_OTHER,
} WaitClass;

WaitClass idle_classify(TraitCache *traits, const Profile *profile, const SampleKey *key);
