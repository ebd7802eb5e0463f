/* Which native frame runs each Python frame. */
#pragma once

#include "runtime/python/binary.h"
#include "runtime/python/walk.h"

/* All zeros, with `binary` set, is ready for use. */
typedef struct {
    const Binary *binary;
    uint64_t eval_frame_size; /* on the C stack, once it has been seen */
} Placer;

/* How many calls of the eval loop the symbols show. */
size_t placer_count_evals(const Placer *placer, const NativeStack *native);

/* The first of them from index `start` on, or `native->count`. */
uint32_t placer_next_eval(const Placer *placer, const NativeStack *native, size_t start);

#define PLACED_IN_GAP UINT32_MAX /* its native frame is among those left out, or cannot be told */

/* Fills `indexes`, one for each frame of the walk; `native->count` is beyond the stack. They ascend within
 * the frames of one thread state. */
void placer_place(Placer *placer, const Walk *walk, const NativeStack *native, uint32_t *indexes);
