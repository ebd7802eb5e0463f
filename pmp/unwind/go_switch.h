/* Before Go 1.21, systemstack and asmcgocall have no frame on x86-64. Once they are on the system stack, the
 * frame pointer is their caller's, and the address that they return to lies somewhere below it. */
#pragma once

#include "unwind/walk.h"

/* Fails rather than leave the caller out. */
StepResult go_switch_step(Walk *walk, const Frame *callee, Frame *caller);
