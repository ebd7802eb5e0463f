/* Opening saved profiles: pmp's own, other tools' pprof files, folded stacks and printed backtraces. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

/* For a kind of file that takes more than parsing. */
typedef struct {
    bool (*recognises)(FILE *file); /* consumes nothing */
    Profile *(*read)(const void *context, FILE *file, const char *name, Error *error);
    const void *context;
} OtherReader;

/* Reads and merges the files, telling their kinds by content. "-" is standard input. NULL on failure. */
Profile *load_profiles(const char *const *paths, size_t count, const OtherReader *other, Error *error);

/* Reads one profile from a stream that stays the caller's. Errors call it `name`. */
Profile *load_stream(FILE *file, const char *name, Error *error);

/* Whether the file is of a kind that cannot be loaded. If so, `error` gets advice on what to do with it. */
bool load_foresees_refusal(const char *path, Error *error);
