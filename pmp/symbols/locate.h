/* Puts together what a module's symbols, DWARF and generated sources say about one address. */
#pragma once

#include "symbols/module_index.h"

typedef struct {
    const char *name, *raw_name;
    const char *function_file, *file; /* NULL if unknown or not wanted */
    uint32_t first_line, line;
    Language language;
    FunctionRole role;
} SourceFrame;

typedef struct {
    CodeOwner owner;
    bool has_symbol;       /* false where the name is module+offset */
    bool is_entry_point;   /* the function at which the kernel starts the program */
    bool is_signal_return; /* the code that a signal handler returns to */
    size_t count;
    SourceFrame frames[]; /* innermost first; all but the last are inlined */
} Location;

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
