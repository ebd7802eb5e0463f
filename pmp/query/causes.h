/* Groups samples by what their threads' time goes to: one lock, one peer, the CPU. Findings and the live
 * view's list of objects are made of these.
 *
 * They go by the query's threads and window, and by none of its other filters. They read the profile, which
 * must not have changed since the query's update, and can add items, which moves `query->items`. */
#pragma once

#include "query/query.h"

typedef enum {
    CAUSE_DEADLOCK, /* its threads, and those that wait behind them */
    CAUSE_STOPPED,
    CAUSE_LOCK,
    CAUSE_GIL,
    CAUSE_QUEUED,
    CAUSE_DISK,
    CAUSE_PEER,
    CAUSE_CHILD,
    CAUSE_CPU,
    CAUSE_WAIT, /* any other that is not idle */
    CAUSE_IDLE,
    CAUSE_STALL, /* these three are only of findings: their samples have causes of their own */
    CAUSE_IMPORT,
    CAUSE_CRASH,
    CAUSE_KIND_COUNT
} CauseKind;

/* Samples in one of the user's own functions. Labels live as long as the query's items. */
typedef struct {
    ItemId item;         /* NO_ID for a stack that has none */
    const char *label;   /* "" then */
    const char *through; /* of a holder that is itself held up: where the end of that chain is; or NULL */
    uint64_t samples;
} Place;

typedef VECTOR(Place) Places; /* most samples first */

typedef struct {
    CauseKind kind;
    Key key;            /* the same in each update */
    const char *object; /* the profile's name for it; "" if there is none, or there are several */
    ObjectKind object_kind;
    ProcessId process; /* NO_ID if there are several */
    uint64_t samples;
    double threads;              /* on average; 0 if the profile has no ticks */
    VECTOR(ThreadId) thread_ids; /* of all that had part in it, by tid */
    VECTOR(SampleId) sample_ids;
    Places places;             /* where they are */
    Places holders;            /* where their holder is, for the samples in which that is known */
    uint64_t blamed, inferred; /* those samples; and those of them that are "[woken by]" */
    uint64_t abandoned;        /* samples in which the lock's owner is gone */
} Cause;

typedef VECTOR(Cause) Causes; /* most samples first */

Causes causes_list(Query *query);
void causes_deinit(Causes *causes);

Place causes_place_of(Query *query, const SampleKey *sample);

/* Where the thread is that holds this sample up. */
Place causes_holder_of(Query *query, const SampleKey *sample, bool *is_inferred);

/* In the query's window. */
uint64_t causes_sample_count(const Query *query, SampleId id);

/* Where the cause's threads are when no cause of its kind has them, for the caller to free. Threads that take
 * turns at something hold it there. Sets how many samples that is. */
Places causes_rest_of_time(Query *query, const Causes *causes, const Cause *cause, uint64_t *samples);

/* The deepest of the user's functions that most of the cause's samples are in or under, for time that is
 * spread thinly. Its label is "" if there is none. */
Place causes_common_caller(Query *query, const Cause *cause);
