/* Fortran procedures by their source names: `solver::relax`, `smooth`. */
#pragma once

#include <stdbool.h>

/* For the caller to free; NULL if `name` is not a Fortran compiler's. A trailing underscore proves nothing
 * unless the code is `likely` to be Fortran. */
char *fortran_name(const char *name, bool likely);
