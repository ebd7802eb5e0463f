/* Go's goroutines. */
#pragma once

#include "runtime/tasks.h"

extern const TaskOps go_tasks;
