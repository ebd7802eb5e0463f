/* The Python names of a stripped interpreter's or extension's C functions, from the tables that define its
 * modules and types. */
#pragma once

#include "base/hash.h"
#include "base/interner.h"
#include "symbols/elf_file.h"

/* All zeros has none. */
typedef struct {
    Map by_address;
    Interner names;
} PythonMethods;

void python_methods_read(PythonMethods *methods, const ElfFile *file);
void python_methods_deinit(PythonMethods *methods);

/* "zlib.compress", for the function that starts there. NULL if it has no name, or serves as several. */
const char *python_methods_find(const PythonMethods *methods, uint64_t file_address);
