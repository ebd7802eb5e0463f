/* From the linker's name for a function to the one that its author wrote. */
#pragma once

#include "base/kinds.h"
#include "symbols/symbol_table.h"

enum { MAX_NAME_LENGTH = 8192 };

#define OPENMP_SUFFIX " [OpenMP]"

/* What a function is for, where a fold depends on it. Cython's three are in the order of their calls. */
typedef enum {
    ROLE_PLAIN,
    ROLE_GLUE,           /* Cython's helpers and f2py's wrappers */
    ROLE_CYTHON_WRAPPER, /* parses the arguments of a def */
    ROLE_CYTHON_DEF,
    ROLE_CYTHON_CDEF,
} FunctionRole;

typedef struct {
    char *text; /* for the caller to free */
    Language language;
    FunctionRole role;
} CleanName;

/* What is known of the module that a name comes from. All zeros is nothing. */
typedef struct {
    const SymbolTable *symbols;
    Cursor constants; /* .rodata */
    bool is_go, is_cython, is_f2py;
} NameContext;

/* `language` is that of the debug information, or LANGUAGE_COUNT without any. */
CleanName clean_name(const char *linker_name, Language language, const NameContext *context);
