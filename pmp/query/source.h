/* The source text to show beside sampled lines. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "profile/profile.h"

typedef struct {
    const char *const *dirs; /* that the user named */
    size_t dir_count;
    VECTOR(int) roots; /* of the live targets that see other files than pmp does */
} SourceSearch;

/* Adds the process's root directory, unless it is pmp's own. It stays open when the process exits. */
void source_search_add_root(SourceSearch *search, pid_t pid);
void source_search_deinit(SourceSearch *search);

typedef struct {
    char *path; /* where it was found */
    time_t modified;
    bool outside_target;  /* the target has another root, and this file was found under pmp's */
    VECTOR(char *) lines; /* line N at N - 1: printable, with tabs expanded and very long ones cut */
} Source;

/* Looks for `file` under each of `dirs`, then in `roots`, then where it says, then under `dirs` by ever
 * shorter tails of its path. Opens only regular files, of bounded size. On failure `why` says what to do, and
 * `source` is empty. */
bool source_read(const char *file, const SourceSearch *search, Source *source, Error *why);
void source_deinit(Source *source);

/* Why this may not be the text that ran, given the highest line that was sampled; or NULL. */
const char *source_doubt(const Source *source, const RunFacts *run, uint32_t last_line);
