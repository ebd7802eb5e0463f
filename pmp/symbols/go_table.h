/* The function table that Go's runtime needs, and that therefore survives stripping. Go 1.2 and later. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/range_table.h"

/* Adds a range for each function, whose value is its name: a string in `file`. */
void go_table_read(const ElfFile *file, RangeTable *functions);

bool go_table_is_go_program(const ElfFile *file);
