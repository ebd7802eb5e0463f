/* The findings and the waited-on objects, copied out of the profile while it is locked. Making them takes a
 * pass over every sample, so they outlast the query's updates. All zeros is an empty summary. */
#pragma once

#include "base/arena.h"
#include "query/findings.h"

/* A function in which an object's waiters are, or its holder. */
typedef struct {
    const char *label;
    Key function; /* 0 if the stack has none of the user's */
    uint64_t samples;
} Whereabouts;

typedef struct {
    Whereabouts *items; /* most samples first */
    size_t count;
} WhereaboutsList;

typedef struct {
    Key key;
    const char *name, *kind;
    uint64_t only_object; /* for a Selection; 0 if the row stands for several, or one without a name */
    bool is_idle;
    uint64_t samples, blamed, inferred; /* as in a Cause */
    double threads;
    size_t thread_count;
    WhereaboutsList waiters, holders;
} WaitedObject;

typedef struct {
    CauseKind kind;
    const char *text;
} SummaryFinding;

typedef struct {
    VECTOR(SummaryFinding) findings;
    VECTOR(WaitedObject) objects; /* most samples first */
    bool knows_holders;
    Arena memory;
} Summary;

/* Straight after an update of the query. It can add items, which moves `query->items`. */
void summary_read(Summary *summary, Query *query, bool has_several_processes);
void summary_deinit(Summary *summary);
