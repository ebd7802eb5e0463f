/* --name */
#pragma once

#include "base/error.h"
#include "target/proc.h"

/* Appends each live process, but pmp's own, whose name or whose program's base name matches. False if there
 * is none. */
bool process_names_find(const char *glob, PidList *pids, Error *error);
