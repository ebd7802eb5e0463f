/* Tells the C library's and CPython's code from the program's, also where they are linked into it. */
#pragma once

#include "symbols/module.h"
#include "symbols/symbol_table.h"

typedef enum { OWNER_PROGRAM, OWNER_C_LIBRARY, OWNER_INTERPRETER } CodeOwner;

typedef struct {
    const Module *module;
    const SymbolTable *symbols;
    CodeOwner whole;                         /* OWNER_PROGRAM if the module may be a mixture */
    uint64_t c_library_start, c_library_end; /* in a static program */
    bool embeds_interpreter;
} CodeOwners;

/* Whether the whole file is the C library, one of its kin, its loader or the vdso. */
bool code_owners_is_c_library(const Module *module);

/* Whether it is the extension module of Python's greenlet package. */
bool code_owners_is_greenlet(const Module *module);

/* Both arguments outlive the result. */
CodeOwners code_owners_survey(const Module *module, const SymbolTable *symbols);
CodeOwner code_owners_find(const CodeOwners *owners, const Symbol *function);
