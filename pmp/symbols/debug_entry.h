/* Reads the facts that pmp needs out of single DWARF entries. Paths cost a unit's whole line table. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/debug_info.h"

Language debug_entry_language(Dwarf_Die *unit);

/* Fills in all but `place`, for a function or an inlined call. Returns its language, which after link-time
 * optimization is not that of the unit around it. */
Language debug_entry_describe(Dwarf_Die *entry, bool wants_paths, DebugFunction *function);

/* Whether a header asks that the function be seen as part of its caller, as _FORTIFY_SOURCE's wrappers and
 * vector intrinsics do. */
bool debug_entry_is_stand_in(Dwarf_Die *inlined_call);

SourcePlace debug_entry_call_site(Dwarf_Die *inlined_call, bool wants_paths);
SourcePlace debug_entry_line(Dwarf_Die *unit, uint64_t file_address);
