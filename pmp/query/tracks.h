/* The threads of a query as a timeline shows them. One thread that is in several merged pieces, or that ran
 * several programs, is one track. These read the profile, which must not have changed since the query's
 * update. */
#pragma once

#include "query/query.h"

typedef struct {
    Thread thread;          /* its latest entry */
    Process process;        /* likewise */
    VECTOR(ThreadId) ids;   /* of all its entries, earliest first */
    uint64_t samples, idle; /* selected; and those of them that wait for work */
} Track;

typedef VECTOR(Track) Tracks;

/* Those that threads_list has, in its order. */
Tracks tracks_list(const Query *query);
void tracks_deinit(Tracks *tracks);

/* Whether the sample waits for work. */
bool tracks_sample_is_idle(const Query *query, SampleId id);
