/* An ELF file's symbol tables and dynamic section, read in place. */
#pragma once

#include "symbols/elf_file.h"

typedef struct {
    const char *name;
    uint64_t address, size;
    uint16_t section; /* SHN_UNDEF in an import */
    uint8_t type, binding;
} ElfSymbol;

/* All zeros is an empty table. */
typedef struct {
    Cursor entries, names;
    size_t count;
    unsigned word_size;
} ElfSymbols;

ElfSymbols elf_symbols_full(const ElfFile *file);    /* .symtab */
ElfSymbols elf_symbols_dynamic(const ElfFile *file); /* .dynsym, also without section headers */

/* Past the end, an undefined symbol named "". */
ElfSymbol elf_symbols_get(const ElfSymbols *symbols, size_t index);

/* The value of a dynamic entry, or 0; as a file address, even if the loader had relocated it. */
uint64_t elf_dynamic_value(const ElfFile *file, int64_t tag);
uint64_t elf_dynamic_address(const ElfFile *file, int64_t tag);

const char *elf_soname(const ElfFile *file); /* or "" */

/* Whether `file` itself asks the loader for `library`, by its soname. */
bool elf_needs_library(const ElfFile *file, const ElfFile *library);
