/* Finds the files that hold what was stripped from a module. Any thread may call these, and none uses the
 * network. Each result is for the caller to destroy; NULL if there is none that matches. */
#pragma once

#include "symbols/module.h"

/* Where debug files and generated sources may be found, beyond the usual places. */
typedef struct {
    const char *const *debug_dirs;
    size_t debug_dir_count;
    const char *const *source_dirs;
    size_t source_dir_count;
    bool debuginfod;
} DebugSearch;

/* The separate debug file, by build id or by .gnu_debuglink: in the debug directories that the user named, in
 * the module's own file system, then in pmp's. */
ElfFile *debug_file_open(const Module *module, const DebugSearch *search);

/* The file to which dwz moved what `debug_file` has in common with others. */
ElfFile *debug_file_open_shared(const Module *module, const ElfFile *debug_file, const DebugSearch *search);

/* The build id of that file; empty if `debug_file` needs none. */
Cursor debug_file_shared_id(const ElfFile *debug_file);

/* MiniDebugInfo: a symbol table, compressed inside the module itself. */
ElfFile *debug_file_open_embedded(const Module *module);
