/* A selection's patterns, ready to match. All zeros is a filter that lets everything through. */
#pragma once

#include <regex.h>

#include "query/result.h"

typedef struct {
    char *text;
    regex_t regex;
} Alternative;

typedef struct {
    char *text;                         /* NULL if there is none */
    VECTOR(Alternative *) alternatives; /* those that are well formed */
} Pattern;

typedef struct {
    Pattern focus, ignore;
    char *module, *thread;
} Filter;

typedef enum { VERDICT_FOCUSED = 1, VERDICT_IGNORED = 2, VERDICT_OTHER_MODULE = 4 } Verdict;

/* Returns whether verdicts on items may have changed. */
bool filter_set(Filter *filter, const Selection *selection);
void filter_deinit(Filter *filter);

unsigned filter_judge(const Filter *filter, const Item *item); /* a set of Verdict */
bool filter_admits_thread(const Filter *filter, int32_t tid, const char *name);
