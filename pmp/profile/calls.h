/* The functions whose calls were counted, with their time from the samples. */
#pragma once

#include "profile/query.h"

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

/* How a note starts when the counts are in doubt. Saved profiles hold these, so they cannot change. */
#define CALLS_MISSED_NOTE "Call counts may be too low"
#define CALLS_INEXACT_NOTE CALLS_MISSED_NOTE " or too high"

/* What can be said of the counts, as the start of a sentence. */
const char *calls_accuracy(const Profile *profile);
