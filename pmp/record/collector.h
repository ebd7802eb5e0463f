/* The naming thread's work: it reads the journal into the profile. */
#pragma once

#include "journal/journal.h"
#include "sample/options.h"

/* The first holds an hour of 8 threads that move on every tick, at 100 Hz. The second is enough for what has
 * already been saved in pieces. */
#define LARGEST_TIMELINE ((size_t)36 << 20)
#define SPARE_TIMELINE ((size_t)1 << 20)

/* Returns once the journal is closed and the profile complete. */
void collector_run(Journal *journal, Profile *profile, pthread_mutex_t *profile_lock,
                   const RecorderOptions *options);
