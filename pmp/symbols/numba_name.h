/* Numba mangles a function's Python name in the manner of C++, and adds tags of its own. */
#pragma once

#include "symbols/name_context.h"

/* "pkg.solver.relax", or "relax" for the main script's, for the caller to free; NULL if the name is not
 * Numba's. */
char *numba_name(const char *linker_name, FunctionRole *role);
