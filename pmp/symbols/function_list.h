/* Every function that a module's symbols name, for choosing some by pattern. */
#pragma once

#include "base/interner.h"
#include "base/kinds.h"
#include "symbols/debug_file.h"

typedef struct {
    const char *name, *linker_name; /* the first is as stacks show it */
    uint64_t file_address, file_offset;
    Language language;
    bool is_fragment; /* a .cold or .part piece, or an OpenMP region: reaching it is not a call of `name` */
    bool is_resolver; /* of an ifunc: it runs once, to choose the code that calls of `name` then go to */
} ListedFunction;

typedef struct {
    VECTOR(ListedFunction) functions; /* by address; aliases are listed one by one */
    Interner strings;
} FunctionList;

/* Looks for debug files too, but not on the network. */
FunctionList function_list_read(const Module *module, const DebugSearch *search);
void function_list_deinit(FunctionList *list);
