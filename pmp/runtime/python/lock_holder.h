/* Which thread holds a lock, or is being joined. */
#pragma once

#include "runtime/runtime.h"

/* One of RuntimeOps; `self` is a Python. */
pid_t python_find_holder(void *self, const RuntimeWait *wait);
