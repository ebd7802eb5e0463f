/* Puts together what a module's symbols, DWARF and generated sources say about one address. */
#pragma once

#include "symbols/symbolizer.h"

/* Holds the results. All zeros is an empty one. */
typedef struct {
    Interner strings;
    Arena locations;
    Interner cleaned;                 /* names that were cleaned, since that may search a whole module */
    VECTOR(SourceFrame) clean_frames; /* by their id */
} Locator;

const Location *locate(Locator *locator, ModuleIndex *index, uint64_t file_address, bool is_return);

size_t locator_size(const Locator *locator);
void locator_deinit(Locator *locator); /* leaves it empty and usable */
