/* Finds the programs and libraries that a core's process had loaded. A core holds little more of each than
 * its first page, by which a file is known to be the same build. */
#pragma once

#include "core/core_file.h"
#include "space/module_cache.h"
#include "symbols/debug_file.h"

typedef struct {
    const char *sysroot; /* where another machine's files are; or NULL */
    const char *folder;  /* that the core is in; or NULL */
    const DebugSearch *debug;
    time_t dumped_at;
} CoreSearch;

typedef enum { FILE_FOUND, FILE_MISSING, FILE_CHANGED, FILE_UNPROVEN } FileStanding;

typedef struct {
    LoadedModule loaded; /* unless it is found, of only what the core holds; all zeros if it is no ELF file */
    FileStanding standing;
} CoreModule;

/* `header` maps the file's first byte. The cache owns the module. */
CoreModule core_module_find(const CoreFile *core, const Mapping *header, const CoreSearch *search,
                            ModuleCache *cache);
