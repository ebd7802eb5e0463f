/* Finds the files that hold what was stripped from a module. Any thread may call these, and none uses the
 * network. Each result is for the caller to destroy; NULL if there is none that matches. */
#pragma once

#include "symbols/debug_search.h"
#include "symbols/module.h"

/* The separate debug file, by build id or by .gnu_debuglink: in the debug directories that the user named, in
 * the module's own file system, then in pmp's. */
ElfFile *debug_file_open(const Module *module, const DebugSearch *search);
