/* From a module's addresses to functions and lines. One thread uses a symbolizer at a time.
 *
 * What it returns lives until symbolizer_forget, and equal strings are mostly one pointer. */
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

typedef struct Symbolizer Symbolizer;

/* `search` outlives the symbolizer, and so does each module that it meets, unless it is told to forget it. */
Symbolizer *symbolizer_create(const DebugSearch *search, bool wants_lines);
void symbolizer_destroy(Symbolizer *symbolizer);

const Location *symbolizer_locate(Symbolizer *symbolizer, const Module *module, uint64_t file_address,
                                  bool is_return);

/* The public function of the C library that the call before `return_address` asks for, if `library` has it.
 */
const char *symbolizer_called_in(Symbolizer *symbolizer, const Module *caller, uint64_t return_address,
                                 const Module *library);

/* The public function of the C library that the function `name` is, or is a variant of for one CPU; or NULL.
 */
const char *symbolizer_public_name(Symbolizer *symbolizer, const Module *library, const char *name);

/* Loads the module's symbols, if need be. */
ModuleIndex *symbolizer_index(Symbolizer *symbolizer, const Module *module);

/* Bytes that symbolizer_forget would free. */
size_t symbolizer_cache_size(const Symbolizer *symbolizer);
void symbolizer_forget(Symbolizer *symbolizer);

/* The same, and also all that it has loaded for this module. */
void symbolizer_forget_module(Symbolizer *symbolizer, const Module *module);
const ModuleIndex *symbolizer_find_module(const Symbolizer *symbolizer, const Module *module); /* or NULL */

/* For the closing notes: each module met so far, then NULL; and why --debuginfod does not work, or NULL. */
const ModuleIndex *symbolizer_module(const Symbolizer *symbolizer, size_t number);
const char *symbolizer_problem(const Symbolizer *symbolizer);
