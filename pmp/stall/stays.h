/* Finds a history's long calls. README.md has the reasoning. */
#pragma once

#include "stall/history.h"

/* Steps that follow each other, all away and under one node. */
typedef struct {
    NodeId node;
    uint32_t depth;
    size_t first, end; /* steps */
    uint64_t samples;
    bool is_lone; /* no sample next to it is under its node */
} Stay;

typedef VECTOR(Stay) Stays;

typedef struct {
    uint64_t shortest; /* samples */
    double wakeups;    /* as for history_read */
    double frequency;
} StayRules;

typedef struct {
    const History *history;
    Step *steps;
    CallPaths *paths;
    StayRules rules;
    Stays open, long_ones;
    Stays absences; /* from home to home */
} Search;

Search search_begin(History *history, CallPaths *paths, StayRules rules);
void search_deinit(Search *search);

/* The outermost stays that are one call, each cut to its core. Free it with VECTOR_FREE. */
Stays search_choose_calls(Search *search);

/* Whether any stay that reaches past that tick stands out from the time around it. Every stall does. */
bool stays_have_suspect(History *history, CallPaths *paths, StayRules rules, uint64_t tick);

/* The path that most of its samples have, and how many. */
NodeId stay_hottest_path(const History *history, const Stay *stay, uint64_t *most);
