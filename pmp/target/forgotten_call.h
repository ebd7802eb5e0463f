/* For a CPU whose kernel forgets an interrupted call before the stop, so that pmp must itself work out what
 * the kernel's restart would do. */
#pragma once

#include "arch/syscalls.h"

/* Completes `call` from /proc, once the kernel has been told its number again. False if running it again
 * could be wrong. `signal` is the one that is on its way to the thread, or 0. */
bool forgotten_call_recall(pid_t tid, int signal, Syscall *call);
