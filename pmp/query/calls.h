/* The functions whose calls were counted, with their time from the samples. */
#pragma once

#include "query/query.h"

typedef struct {
    ItemId item;
    uint64_t calls, baseline_calls; /* from all threads, since the start */
    uint64_t samples;               /* selected ones with it anywhere on the stack */
    double seconds;                 /* 0 if it is in no sample, or the rate is unknown */
    bool partial; /* the selection has only some of the calls' time, other than by state or GIL role */
} CallRow;

typedef VECTOR(CallRow) CallRows;

/* Those in the selected modules, by time and then by calls. Replaces the rows that the vector had. Reads the
 * profile, which must not have changed since the query's update, and can move `query->items`. */
void calls_list(Query *query, CallRows *rows);

/* 0 if unknown. The calls are of all threads since the start, so a part of their time cannot be divided. */
static inline double calls_microseconds_each(const CallRow *row)
{
    return row->calls && !row->partial ? 1e6 * row->seconds / (double)row->calls : 0;
}

typedef enum { CALLS_EXACT, CALLS_LOWER_BOUNDS, CALLS_APPROXIMATE } CallAccuracy;

/* What holds for all the counts, the baseline's included. */
CallAccuracy calls_accuracy(const Query *query);

/* The same, as the start of a sentence. */
const char *calls_claim(const Query *query);
