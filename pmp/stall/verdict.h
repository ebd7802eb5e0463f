/* Judges which of a thread's long calls are stalls. README.md has the reasoning. */
#pragma once

#include "stall/stays.h"

/* In order. Free it with VECTOR_FREE. */
Stays verdict_find_stalls(History *history, CallPaths *paths, StayRules rules);
