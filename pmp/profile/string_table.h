/* A profile's interned strings. Most are permanent. The names of threads and processes are counted references
 * (acquire, release), so that they are freed with their last user. All zeros is an empty table. */
#pragma once

#include "base/hash.h"
#include "profile/types.h"

typedef struct {
    char *text;          /* NULL for a free id */
    uint32_t references; /* UINT32_MAX for a permanent string */
    StringId next;       /* with the same hash, or NO_ID */
} StringEntry;

typedef struct {
    VECTOR(StringEntry) entries;
    VECTOR(StringId) free_ids;
    Map by_hash;
    size_t memory;
} StringTable;

/* These take any bytes, and store them printable. */
StringId strings_add(StringTable *strings, const char *text);
StringId strings_acquire(StringTable *strings, const char *text);
StringId strings_find(const StringTable *strings, const char *text); /* NO_ID if absent */

void strings_release(StringTable *strings, StringId id);
void strings_deinit(StringTable *strings);
