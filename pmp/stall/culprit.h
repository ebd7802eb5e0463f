/* Says what a stall was spent on. */
#pragma once

#include "stall/stays.h"

/* Sets the stall's key and function. */
void culprit_find(const History *history, CallPaths *paths, const Stay *stay, Stall *stall);
