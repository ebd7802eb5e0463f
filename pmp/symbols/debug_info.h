/* What DWARF says about an address: the inlined calls that lead to it, and their source lines. */
#pragma once

#include "base/kinds.h"
#include "symbols/elf_file.h"

enum { MAX_INLINE_DEPTH = 64, MAX_SCOPE_DEPTH = 16 };

typedef struct {
    const char *directory; /* what a relative `path` starts from, or NULL */
    const char *path;      /* NULL if unknown */
    uint32_t line;
} SourcePlace;

/* Its strings live as long as the DebugInfo. */
typedef struct {
    const char *name, *linker_name;      /* either may be NULL */
    const char *scopes[MAX_SCOPE_DEPTH]; /* outermost first; only in C++ and Fortran without a linker name */
    size_t scope_count;
    SourcePlace declared, place; /* paths only if lines were wanted */
} DebugFunction;

typedef struct {
    Language language;
    size_t count;
    DebugFunction functions[MAX_INLINE_DEPTH]; /* the real function, then what is inlined in it, and so on */
} DebugChain;

typedef struct DebugInfo DebugInfo;

/* `shared` is the file that dwz moved common parts to, or NULL. Both outlive the result, which may be NULL.
 */
DebugInfo *debug_info_open(const ElfFile *file, const ElfFile *shared, bool wants_lines);
void debug_info_close(DebugInfo *info);

/* False if no compilation unit holds the address. Where only its line is known, the one function has no name.
 */
bool debug_info_find(DebugInfo *info, uint64_t file_address, DebugChain *chain);
