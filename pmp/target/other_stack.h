/* Guesses where a held thread's callers are if it has switched stacks, so that one pause copies both. A
 * second pause would find the thread elsewhere, and so lose the samples of just this work. A wrong guess
 * costs only the copy. */
#pragma once

#include "target/capture.h"

/* Each gives the address to copy from, judging by the windows so far; or 0. */
uint64_t other_stack_of_signal(const Capture *capture);

/* Go's frame pointers lead from its system stack into the goroutine's. */
uint64_t other_stack_of_frame_chain(const Capture *capture);
