/* Tells the user's own functions from libraries and plumbing, by their names and files alone, so that it
 * works on a saved profile too. */
#pragma once

#include "profile/profile.h"

typedef enum {
    TRAIT_KNOWN = 1, /* so that a cache can tell 0 from any answer */

    /* At most one of these two. With neither it is plumbing: the C library, the interpreter, a language's
     * runtime, the kernel or a marker. */
    TRAIT_OF_PROGRAM = 2,
    TRAIT_OF_LIBRARY = 4,

    TRAIT_NO_SYMBOL = 8,

    /* What the words of its name suggest. */
    TRAIT_LOCKS = 16,
    TRAIT_ONLY_WAITS = 32, /* a wrapper such as "cond_wait", which says nothing of what for */
    TRAIT_SEEKS_WORK = 64,
    TRAIT_IN_MID_WORK = 128,
    TRAIT_PERIODIC = 256,
    TRAIT_SLEEPS = 512,
    TRAIT_OF_TASK = 1024,
} Trait;

/* By FunctionId. All zeros is an empty cache, which holds until the profile starts over. */
typedef VECTOR(uint16_t) TraitCache;

/* A set of Trait; only TRAIT_KNOWN for a frame that the mixed reading hides. */
unsigned origin_traits(TraitCache *cache, const Profile *profile, FrameId id);

/* TRAIT_OF_PROGRAM, TRAIT_OF_LIBRARY, or 0 for plumbing. `file` is the function's. */
unsigned origin_of(Language language, const char *name, const char *module, const char *file);

/* The index of the frame, among these from the leaf, that tells a user best where the thread is: the
 * innermost that is the program's, else a library's. For a wait it passes over wrappers. `depth` if there is
 * none. */
size_t origin_find_own(TraitCache *cache, const Profile *profile, const FrameId *frames, size_t depth,
                       bool waits);
