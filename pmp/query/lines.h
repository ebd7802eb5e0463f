/* Samples by source line. */
#pragma once

#include "query/query.h"

typedef struct {
    Key function;         /* its `function_key` */
    const char *file;     /* empty if unknown; lives as long as the query */
    uint32_t line;        /* 0 if unknown */
    uint64_t self, total; /* samples with the line at the leaf; and anywhere, recursion counted once */
} LineRow;

typedef VECTOR(LineRow) LineRows;

/* The sampled lines of one function, or with 0 of all, whether or not the selection has `lines`; ordered by
 * function, file and line. Reads the profile, which must not have changed since the query's update. */
void lines_list(const Query *query, Key function, LineRows *rows);

/* The same for all functions of the baseline, which the query must have. */
void lines_list_baseline(const Query *query, LineRows *rows);

/* The samples with the function on a line that is unknown or not in `file`. Adding up its rows would count a
 * recursive one more than once. */
uint64_t lines_count_outside(const Query *query, Key function, const char *file);
