/* Finds the frame pointer of a sleeping thread, which the kernel does not tell. */
#pragma once

#include "unwind/walk.h"

/* Sets it in `frame`, or returns false if it cannot be known. `scratch` is for trial walks. */
bool recover_frame_pointer(Walk *walk, Frame *frame, NativeStack *scratch);

/* walk_from, recovering the frame pointer wherever that is needed. */
void walk_recovering(Walk *walk, Frame *frame, NativeStack *stack, NativeStack *scratch);

/* What the call before a return address says about the function that it returns from. */
typedef enum { LINK_NONE, LINK_TO_IT, LINK_TO_OTHER, LINK_INDIRECT } Link;

Link link_between(Walk *walk, const Frame *frame, AddressRange function, const Frame *caller);
