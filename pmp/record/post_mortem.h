/* Profiles of one tick, of processes that will not run again. Of the options, only those on unwinding, names,
 * tasks and locals count. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "sample/options.h"
#include "sample/still.h"

/* NULL on failure. Errors call the file `name`. */
Profile *post_mortem_of_core(FILE *file, const char *name, const RecorderOptions *options, Error *error);

/* The process must be held. */
Profile *post_mortem_of_crash(const Still *still, const RecorderOptions *options);
