/* Frames read from a thread that was never paused are a little younger than its capture. This keeps those
 * that the capture's registers point to, or that have been there for many samples, and marks the rest as
 * unknown. */
#pragma once

#include "base/vector.h"
#include "runtime/python/code_cache.h"
#include "runtime/python/placement.h"

typedef struct {
    uint64_t address, code, instruction;
    uint32_t age, instruction_age; /* walks in a row that have found it so */
} SeenFrame;

enum { RECENT_FUNCTIONS = 16, SITE_BITS = 512 };

/* One for each thread. All zeros has seen nothing. */
typedef struct {
    VECTOR(SeenFrame) seen;        /* root first */
    Span recent[RECENT_FUNCTIONS]; /* the marks of functions that were lately innermost */
    size_t next_recent, samples;
    /* A bit for the hash of each call in the eval loop across which a register has held a mark. */
    uint64_t register_sites[SITE_BITS / 64];
} FrameValidator;

/* A walk of a moving thread can be torn, so each that is filtered must come straight after one that is
 * observed. */
void frame_validator_observe(FrameValidator *validator, const Walk *walk);

/* Edits `walk` and its `decoded` frames. */
void frame_validator_filter(FrameValidator *validator, const Placer *placer, const RuntimeSample *sample,
                            Walk *walk, DecodedFrame *decoded);
