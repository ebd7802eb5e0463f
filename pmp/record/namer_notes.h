/* The closing notes about names: what is missing, and how to get it. */
#pragma once

#include "base/hash.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

/* What the notes need to know about a function of the profile. */
typedef enum { TRAIT_UNNAMED = 1, TRAIT_C_LIBRARY = 2 } FunctionTrait;

/* `traits` has a set of FunctionTrait for each FunctionId with any. The caller holds the profile's lock. */
void namer_notes_add(Profile *profile, const Map *traits, const Symbolizer *symbolizer);
