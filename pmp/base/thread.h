#pragma once

#include <pthread.h>

#include "base/error.h"

/* Starts a thread that takes no signals but its own faults: the rest are for the main thread. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument, Error *error);
