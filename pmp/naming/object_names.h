/* Names what sleepers wait on: a variable by its symbol, another lock by its address and first caller. */
#pragma once

#include "base/interner.h"
#include "profile/origin.h"
#include "runtime/trace.h"
#include "symbols/symbolizer.h"

/* All zeros is an empty cache, which holds until the profile starts over or a module goes. */
typedef struct {
    Interner objects;
    VECTOR(StringId) names; /* by object */
    TraitCache traits;
    size_t addresses_shown;
} ObjectNames;

/* Without the profile's lock: the variable's name, for the caller to free; NULL if none is known or needed.
 */
char *object_names_find_symbol(ObjectNames *names, Symbolizer *symbolizer, const TraceObject *object);

/* With the lock. `stack` is the waiter's. */
StringId object_names_add(ObjectNames *names, Profile *profile, const TraceObject *object, const char *symbol,
                          StackId stack);

void object_names_deinit(ObjectNames *names); /* leaves it empty and usable */
