/* The notes about names: what is missing, and how to get it. */
#pragma once

#include "base/hash.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

/* What the notes need to know about a function of the profile. */
typedef enum { TRAIT_UNNAMED = 1, TRAIT_C_LIBRARY = 2, TRAIT_INTERPRETER = 4 } FunctionTrait;

/* All zeros is an empty one. */
typedef struct {
    Map traits;               /* a set of FunctionTrait for each FunctionId with any */
    StringId missing_symbols; /* the note about them that the profile has now, or 0 */
    bool in_container;        /* some module was */
} NamerNotes;

/* Both need the profile's lock. Add a module before it is destroyed, so that later notes still cover it. */
void namer_notes_add_module(NamerNotes *notes, Profile *profile, const ModuleIndex *index);
void namer_notes_update(NamerNotes *notes, Profile *profile, const Symbolizer *symbolizer);
