/* The C file that Cython generated, whose comments tell which .pyx line each C line stands for. */
#pragma once

#include "symbols/debug_file.h"

typedef struct CythonSource CythonSource;

/* `path` is where the module was compiled from. The file is also looked for beside the module and in the
 * source directories. NULL if it is not found. `module` outlives the result. */
CythonSource *cython_source_open(const char *path, const Module *module, const DebugSearch *search);
void cython_source_close(CythonSource *source);

/* Whether this C function is where the debug information says, which a file generated anew fails. */
bool cython_source_defines(const CythonSource *source, const char *function, uint32_t c_line);

/* The path lives as long as `source`. NULL, and line 0, for code that stands for no Cython line. */
const char *cython_source_place(CythonSource *source, uint32_t c_line, uint32_t *line);
