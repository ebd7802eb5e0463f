/* The wording of findings. Each text is for the caller to free. */
#pragma once

#include "query/causes.h"
#include "query/import_tree.h"
#include "query/stalls.h"

typedef struct {
    char *text;
    const char *advice;
} Sentence;

/* For CAUSE_QUEUED, `on_cpu` is how many of the same processes' threads have one, on average. */
Sentence sentences_for_cause(Query *query, const Causes *causes, const Cause *cause, double on_cpu);

Sentence sentences_for_deadlock(const Profile *profile, const DeadlockMember *first, size_t victims);

/* For stalls in one function, the longest first. */
Sentence sentences_for_stalls(const Profile *profile, const StallRow *rows, size_t count, size_t threads);

Sentence sentences_for_crash(Query *query, const Thread *thread);

/* NULL if no thread is idle. */
char *sentences_for_idle(const Query *query, const Causes *causes, bool follows_others);

/* `busy` is the samples that are not idle. */
Sentence sentences_for_imports(const ImportTree *tree, uint64_t busy);
