/* Cython functions by their qualified Python names: `package.module.Class.method`. */
#pragma once

#include "symbols/name_context.h"

/* The C function for a lambda's body does not say where it belongs; its wrapper does. */
#define CYTHON_LAMBDA "<lambda>"

/* For the caller to free; NULL, with `role` untouched, if `name` stands for no Cython source. */
char *cython_name(const char *name, const NameContext *context, FunctionRole *role);

/* Whether a function of a Cython module is support code: Cython's own, or inlined from Python's headers. */
bool cython_name_is_helper(const char *name);
