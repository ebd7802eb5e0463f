/* Where a module's functions start and end. */
#pragma once

#include "arch/analysis.h"
#include "symbols/module.h"

/* All zeros is unopened. */
typedef struct {
    bool has_symbols;
    VECTOR(AddressRange) symbols; /* in order */
} Functions;

bool functions_find(Functions *functions, const Module *module, uint64_t file_address,
                    AddressRange *function);
void functions_deinit(Functions *functions);
