/* A stretch of one thread's time, with each run judged as at home or away. Home is where its loop waits. */
#pragma once

#include "stall/call_paths.h"

typedef struct {
    Run run;
    uint32_t samples; /* that count as evidence */
    uint64_t before;  /* samples in the steps before it */
    NodeId node;
    bool is_home;
    bool follows_gap;    /* the thread was not sampled just before it, */
    bool follows_pause;  /* and that was not just pmp running late */
    uint32_t lone_depth; /* for the search: of the deepest long stay that it is in, and that stands alone */
} Step;

typedef struct {
    VECTOR(Step) steps;
    uint64_t samples, home_samples;
    SampleFacts home; /* the main one; all zeros if there is none */
    ObjectKind home_kind;
    bool is_in_known_loop;
} History;

/* Begins a search, and marks the nodes that lead home. False for a thread that shows no loop. `wakeups` is
 * how often it went round between two ticks, for each of its samples. */
bool history_read(History *history, CallPaths *paths, ThreadId thread, uint64_t from_tick, double wakeups);

/* Whether the sample is at that place and is no other wait there, such as one for the GIL. */
bool history_is_at(CallPaths *paths, SampleId id, uint64_t place);
