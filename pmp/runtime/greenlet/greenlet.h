/* Python's greenlets, which gevent and eventlet are built on. */
#pragma once

#include "runtime/tasks.h"

extern const TaskOps greenlet_tasks;
