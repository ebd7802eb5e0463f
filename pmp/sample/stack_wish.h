/* Sizes the copy of a thread's stack from its last one: every byte lengthens the pause. */
#pragma once

#include "target/stop_request.h"
#include "unwind/unwind.h"

StackWish stack_wish_first(void);

/* True if the walk ran out of the copy, and the wish has grown to cover more. */
bool stack_wish_learn(StackWish *wish, const Capture *capture, const NativeStack *stack);
