/* The tasks of Python's asyncio, on any event loop. */
#pragma once

#include "runtime/tasks.h"

extern const TaskOps asyncio_tasks;
