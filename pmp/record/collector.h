/* The naming thread's work: it reads the journal into the profile. */
#pragma once

#include "journal/journal.h"
#include "sample/options.h"

/* Returns once the journal is closed and the profile complete. */
void collector_run(Journal *journal, Profile *profile, pthread_mutex_t *profile_lock,
                   const RecorderOptions *options);
