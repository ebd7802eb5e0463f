/* A CPython interpreter, read from outside. */
#pragma once

#include "runtime/python/names.h"

extern const RuntimeOps python_runtime;
