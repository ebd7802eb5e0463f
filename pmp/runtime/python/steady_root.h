/* Spares a pause the root end of a deep stack, while that stands still.
 *
 * Up to 3.10 frames are scattered, and so slow to copy. But each has a call of the eval loop, which keeps the
 * frame's address and its next instruction on the C stack, and the pause copies that anyway. Where those
 * bytes are as they were, so are the frames. */
#pragma once

#include "runtime/python/placement.h"

/* NULL is a thread that has none. */
typedef struct SteadyRoot SteadyRoot;

void steady_root_destroy(SteadyRoot *root);

/* Call with each whole walk that was made during the capture's pause. */
void steady_root_learn(SteadyRoot **known, Placer *placer, const RuntimeSample *sample, const Walk *walk);

/* Has the walk stop at the root, if that has stood for long enough. */
void steady_root_shorten(const SteadyRoot *root, WalkPlan *plan);

/* Completes a walk that stopped there. False if the root has changed, and so the walk is of no use. */
bool steady_root_complete(SteadyRoot *root, const RuntimeSample *sample, Walk *walk);
