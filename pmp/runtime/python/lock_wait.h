/* Which lock, thread or condition a sleeper waits on. */
#pragma once

#include "runtime/runtime.h"

/* One of RuntimeOps; `self` is a Python. The address of a joined thread is its pthread_t. */
bool python_find_wait(void *self, const RuntimeSample *sample, uint64_t futex, RuntimeWait *wait);
