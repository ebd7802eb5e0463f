/* Opening saved profiles: pmp's own, other tools' pprof files, and folded stacks. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

/* Reads and merges the files, telling their kinds by content. "-" is standard input. NULL on failure. */
Profile *load_profiles(const char *const *paths, size_t count, Error *error);

/* Reads one profile from a stream that stays the caller's. Errors call it `name`. */
Profile *load_stream(FILE *file, const char *name, Error *error);

/* Whether the file is of a kind that cannot be loaded. If so, `error` gets advice on what to do with it. */
bool load_foresees_refusal(const char *path, Error *error);
