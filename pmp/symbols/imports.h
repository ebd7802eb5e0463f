/* Which function a call instruction or a linker stub leads to, by the file's relocations. */
#pragma once

#include "base/hash.h"
#include "symbols/elf_symbols.h"

/* Set `file`, and leave the rest zero. */
typedef struct {
    const ElfFile *file;
    bool loaded;
    ElfSymbols symbols;
    Map symbol_by_slot, resolver_by_slot;
} Imports;

/* At most one of these is set. */
typedef struct {
    const char *import; /* a name that the loader looks up */
    uint64_t address;   /* a function of this file, or the resolver of one of its ifuncs */
} Callee;

Callee imports_called_before(Imports *imports, uint64_t return_address);

/* For an address in a PLT entry: where that entry leads. */
Callee imports_stub_holding(Imports *imports, uint64_t file_address);

void imports_deinit(Imports *imports);
