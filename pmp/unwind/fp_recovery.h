/* Finds the frame pointer of a sleeping thread, which the kernel does not tell. */
#pragma once

#include "unwind/walk.h"

/* Sets it in `frame`, or returns false if it cannot be known. `scratch` is for trial walks. */
bool recover_frame_pointer(Walk *walk, Frame *frame, NativeStack *scratch);

/* walk_from, recovering the frame pointer wherever that is needed. */
void walk_recovering(Walk *walk, Frame *frame, NativeStack *stack, NativeStack *scratch);
