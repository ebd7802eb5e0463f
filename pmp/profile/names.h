/* A profile's strings. Most stay for good; the names of threads and processes are only held, and go when
 * their last holder does. All zeros is an empty table. */
#pragma once

#include "base/hash.h"
#include "profile/profile.h"

typedef struct {
    char *text;       /* NULL for a free id */
    uint32_t holders; /* UINT32_MAX once it stays for good */
    StringId next;    /* with the same hash, or NO_ID */
} Name;

typedef struct {
    VECTOR(Name) entries;
    VECTOR(StringId) free_ids;
    Map by_hash;
    size_t memory;
} Names;

/* These take any bytes, and store them printable. */
StringId names_keep(Names *names, const char *text);
StringId names_hold(Names *names, const char *text);
StringId names_find(const Names *names, const char *text); /* NO_ID if absent */

void names_release(Names *names, StringId id);
void names_deinit(Names *names);
