/* What tells a loaded module from another one loaded in its place: its build id, or else its first page. */
#pragma once

#include "symbols/module.h"
#include "target/memory.h"

enum { LARGEST_FINGERPRINT = 4096 };

typedef struct {
    uint64_t address; /* at run time */
    size_t size;
    uint64_t hash;
    bool is_build_id;
} Fingerprint;

/* What the target's memory holds if it has loaded this module. */
Fingerprint fingerprint_of(LoadedModule loaded);

bool fingerprint_matches(const Fingerprint *fingerprint, const void *bytes);
bool fingerprint_is_in_memory(const Fingerprint *fingerprint, Memory memory);
