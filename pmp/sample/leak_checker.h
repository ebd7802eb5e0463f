/* LeakSanitizer, which AddressSanitizer includes, traces its own process's threads as it exits. The program
 * fails if one of them has another tracer at that moment. */
#pragma once

#include "sample/watched.h"

bool leak_checker_is_in(WatchedProcess *process);
