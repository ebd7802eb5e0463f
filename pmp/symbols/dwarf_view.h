/* A libdw handle that sees only chosen sections of a file. Given the file itself, libdw would decompress
 * every section whatever its size, and open paths that the file names. One thread uses a view at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

typedef struct DwarfView DwarfView;

/* `names` are such as ".debug_frame", and end with NULL; those that the file lacks are left out. `file` and
 * `names` outlive the view. NULL if libdw finds nothing of use. */
DwarfView *dwarf_view_open(const ElfFile *file, const char *const *names);
void dwarf_view_close(DwarfView *view);

/* Both live as long as the view. A section is decompressed, and empty if it was left out. */
Dwarf *dwarf_view_handle(const DwarfView *view);
Cursor dwarf_view_section(const DwarfView *view, const char *name);

/* Whether the file has this section, compressed or not. */
bool dwarf_view_can_show(const ElfFile *file, const char *name);
