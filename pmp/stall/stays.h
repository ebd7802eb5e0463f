/* Finds the stalls in a history. README.md has the reasoning. */
#pragma once

#include "stall/history.h"

/* Steps that follow each other, all away and under one node. */
typedef struct {
    NodeId node;
    uint32_t depth;
    size_t first, end; /* steps */
    uint64_t samples;
} Stay;

typedef VECTOR(Stay) Stays;

typedef struct {
    uint64_t shortest; /* samples */
    double wakeups;    /* as for history_read */
    double frequency;
} StayRules;

/* The stays that are stalls, in order. Free it with VECTOR_FREE. */
Stays stays_find_stalls(const History *history, CallPaths *paths, StayRules rules);

/* Whether any stay that reaches past that tick stands out from the time around it. Every stall does. */
bool stays_have_suspect(const History *history, CallPaths *paths, StayRules rules, uint64_t tick);

/* Sets the stall's key and function. */
void stays_describe(const History *history, CallPaths *paths, const Stay *stay, Stall *stall);
