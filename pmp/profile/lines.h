/* Samples by source line, and the source text to show beside them. */
#pragma once

#include "profile/query.h"

typedef struct {
    Key function;         /* its `function_key` */
    const char *file;     /* empty if unknown; lives as long as the profile */
    uint32_t line;        /* 0 if unknown */
    uint64_t self, total; /* samples with the line at the leaf; and anywhere, recursion counted once */
} LineRow;

typedef VECTOR(LineRow) LineRows;

/* The sampled lines of one function, or with 0 of all, whether or not the selection has `lines`; ordered by
 * function, file and line. Reads the profile, which must not have changed since the query's update. */
void lines_list(const Query *query, Key function, LineRows *rows);

typedef struct {
    char *path; /* where it was found */
    time_t modified;
    VECTOR(char *) lines; /* line N at N - 1: printable, with tabs expanded and very long ones cut */
} Source;

/* Looks for `file` under each of `dirs`, then where it says, then under `dirs` by ever shorter tails of its
 * path. Opens only regular files, of bounded size. On failure `why` says what to do, and `source` is empty.
 */
bool source_read(const char *file, const char *const *dirs, size_t dir_count, Source *source, Error *why);
void source_deinit(Source *source);
