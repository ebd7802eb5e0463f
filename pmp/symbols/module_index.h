/* All that is loaded to name one module's code. One thread uses it at a time. */
#pragma once

#include "base/interner.h"
#include "symbols/clean_name.h"
#include "symbols/code_owner.h"
#include "symbols/cython_source.h"
#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/debuginfod.h"
#include "symbols/function_starts.h"
#include "symbols/imports.h"
#include "symbols/python_methods.h"

typedef struct {
    const DebugSearch *search;
    Debuginfod *debuginfod; /* or NULL */
    bool wants_lines;
} IndexOptions;

typedef enum {
    CYTHON_LINES_FINE,
    CYTHON_LINES_NO_DEBUG_INFO,
    CYTHON_LINES_NO_SOURCE,
    CYTHON_LINES_STALE_SOURCE
} CythonLines;

typedef struct {
    const Module *module;
    const IndexOptions *options;
    ElfFile *debug_file, *embedded_file, *shared_file; /* each may be NULL */
    SymbolTable symbols;
    Imports imports;
    CodeOwners owners;
    NameContext context;

    /* Loaded on first use. */
    bool tried_debug_info;
    DebugInfo *debug_info;
    bool tried_methods;
    PythonMethods methods;
    FunctionStarts starts;
    Interner exports;
    Interner cython_paths;
    VECTOR(CythonSource *) cython_sources; /* by path; NULL where it is missing */

    CythonLines cython_lines;
    const char *cython_path; /* of the C file that is missing or stale */
} ModuleIndex;

/* Both arguments outlive the index. */
ModuleIndex *module_index_create(const Module *module, const IndexOptions *options);
void module_index_destroy(ModuleIndex *index);

DebugInfo *module_index_debug_info(ModuleIndex *index); /* or NULL */

/* For a function without a symbol: its name in Python, or NULL; and where it starts, if .eh_frame does not
 * say. */
const char *module_index_python_name(ModuleIndex *index, uint64_t function_start);
uint64_t module_index_guess_start(ModuleIndex *index, uint64_t file_address);

/* Whether other modules can call a function of this name here. */
bool module_index_exports(ModuleIndex *index, const char *name);

/* The generated file, if it still has `function` at `c_line`. Otherwise NULL, and `cython_lines` says why. */
CythonSource *module_index_cython_source(ModuleIndex *index, const char *path, const char *function,
                                         uint32_t c_line);
