/* Cores that are compressed, as systemd-coredump and apport keep them, or that come down a pipe. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Whether the file is a core, or unpacks to one. It consumes nothing. */
bool core_is_in(FILE *file);

/* A descriptor of the plain core, to be read at any offset and closed by the caller; -1 on failure. A damaged
 * or cut stream gives what came before the damage. */
int core_unpack(FILE *file, Error *error);
