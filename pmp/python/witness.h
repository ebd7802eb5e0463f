/* Frames read from a thread that was never paused are a little younger than its capture. This keeps those
 * that the capture, or their long standing, vouches for, and marks the rest as unknown. */
#pragma once

#include "base/vector.h"
#include "python/code_cache.h"
#include "python/placement.h"

typedef struct {
    uint64_t address, code, instruction;
    uint32_t age, instruction_age; /* walks in a row that have found it so */
} SeenFrame;

typedef VECTOR(SeenFrame) SeenFrames; /* root first */

/* Edits `walk` and its `decoded` frames. `seen` is the thread's own, and starts empty. */
void witness_filter(const Placer *placer, const PythonSample *sample, SeenFrames *seen, Walk *walk,
                    DecodedFrame *decoded);
