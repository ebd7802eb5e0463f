/* For a CPU whose kernel forgets an interrupted call before the stop, so that pmp must itself work out what
 * the kernel's restart would do. */
#pragma once

#include "arch/syscalls.h"

/* False if running it again could be wrong. Fills in a lost argument that can have only one value. `signal`
 * is the one that is on its way to the thread, or 0. */
bool forgotten_call_can_restart(pid_t tid, int signal, Syscall *call);
