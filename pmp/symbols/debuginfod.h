/* Downloads debug files from the servers in $DEBUGINFOD_URLS: pmp's only use of the network. libdebuginfod is
 * loaded here, on request, so that pmp starts quickly and runs without it. */
#pragma once

#include "symbols/elf_file.h"

typedef struct Debuginfod Debuginfod;

/* NULL if it cannot work; then `*problem` is a constant text that says why. */
Debuginfod *debuginfod_create(const char **problem);
void debuginfod_destroy(Debuginfod *debuginfod);

/* Blocks until the file is in libdebuginfod's cache. NULL if no server has one with this build id. */
ElfFile *debuginfod_fetch(Debuginfod *debuginfod, Cursor build_id);

/* What `make static` links in place of dlopen, for pmp and for libdw. */
void *dlopen_nothing(const char *file, int mode);
