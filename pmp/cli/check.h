/* --check: what pmp can do on this machine, what each lack costs, and how to mend it. */
#pragma once

#include "symbols/debug_file.h"

/* `pid` may be 0. Returns whether that process, or else a command, can be sampled at all. */
bool check_print(pid_t pid, const DebugSearch *search);
