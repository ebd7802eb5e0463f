/* The notes about names: what is missing, and how to get it. */
#pragma once

#include "base/hash.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

/* What the notes need to know about a function of the profile. */
typedef enum { TRAIT_UNNAMED = 1, TRAIT_C_LIBRARY = 2, TRAIT_INTERPRETER = 4 } FunctionTrait;

/* Why modules have no Cython lines. One note covers all that have the same reason. */
typedef enum { GAP_NO_DEBUG_INFO, GAP_NO_SOURCE, GAP_STALE_SOURCE, GAP_PREBUILT, GAP_COUNT } CythonGapKind;

typedef struct {
    size_t modules;
    char *first, *first_source; /* a module's name, and its generated file or NULL */
    StringId note;
} CythonGap;

/* All zeros is an empty one. Its StringIds are the notes that the profile has now, or 0. */
typedef struct {
    Map traits; /* a set of FunctionTrait for each FunctionId with any */
    StringId missing_symbols;
    bool in_container; /* some module was */
    Map advice;        /* a sentence for each module, by the hash of its path */
    Map with_gaps;     /* the modules counted in `gaps`, likewise */
    CythonGap gaps[GAP_COUNT];
} NamerNotes;

void namer_notes_deinit(NamerNotes *notes);

/* Add a module before it is destroyed, so that later notes still cover it. */
void namer_notes_add_module(NamerNotes *notes, const ModuleIndex *index);

/* Both need the profile's lock. Forget the profile before it starts over. */
void namer_notes_update(NamerNotes *notes, Profile *profile, const Symbolizer *symbolizer);
void namer_notes_forget_profile(NamerNotes *notes, Profile *profile);
