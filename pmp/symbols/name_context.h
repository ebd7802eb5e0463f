/* What clean_name shares with the translators of each language's names. */
#pragma once

#include "symbols/symbol_table.h"

/* What a function is for, where a fold depends on it. Cython's three are in the order of their calls. */
typedef enum {
    ROLE_PLAIN,
    ROLE_GLUE,           /* Cython's helpers and f2py's wrappers */
    ROLE_CYTHON_WRAPPER, /* parses the arguments of a def */
    ROLE_CYTHON_DEF,
    ROLE_CYTHON_CDEF,
    ROLE_NUMBA_WRAPPER, /* converts the arguments; the function may be inlined in it */
} FunctionRole;

/* What is known of the module that a name comes from. All zeros is nothing. */
typedef struct {
    const SymbolTable *symbols;
    Cursor constants; /* .rodata */
    bool is_go, is_cython, is_f2py;
} NameContext;
