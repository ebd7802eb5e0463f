/* C++ and Rust names, without parameter lists, ABI tags or hashes. */
#pragma once

#include "base/kinds.h"

/* For the caller to free; NULL if `name` is not mangled. A very long result is cut, and ends in "...". */
char *demangle(const char *name, Language *language);
