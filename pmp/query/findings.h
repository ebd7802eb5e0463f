/* The few sentences that say why the target is slow or stuck. They are the causes that stand out. */
#pragma once

#include "query/causes.h"
#include "query/stalls.h"

typedef struct {
    CauseKind kind;
    char *text;
    const char *advice; /* what to try */
    VECTOR(int32_t) tids;
    uint64_t samples;
    /* It has at most one of these three. */
    const Cause *cause;
    const DeadlockMember *deadlock; /* its first member in the profile */
    const Stall *stall;             /* the longest of those in one function */
} Finding;

typedef struct {
    VECTOR(Finding) all; /* most important first */
    char *idle;          /* a sentence on the idle threads, or NULL */
    Causes causes;
    StallRows stalls;
} Findings;

/* See causes.h for what it reads. */
Findings findings_list(Query *query);
void findings_deinit(Findings *findings);

/* As JSON has it: "lock". */
const char *findings_kind_word(CauseKind kind);
