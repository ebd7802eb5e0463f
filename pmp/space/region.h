/* One executable mapping of a process, and what tells whether it still holds the same module. */
#pragma once

#include "space/fingerprint.h"
#include "space/module_cache.h"

typedef enum {
    REGION_LISTED,     /* not opened yet */
    REGION_ANONYMOUS,  /* code in no ELF file */
    REGION_PERMANENT,  /* stays until exec */
    REGION_UNLOADABLE, /* is compared with the target's memory in each round that uses it */
    REGION_STALE,      /* something else is there now */
} RegionState;

typedef struct {
    Mapping mapping; /* a RegionList owns the path */
    RegionState state;
    LoadedModule loaded; /* a RegionList holds the module */
    Fingerprint fingerprint;
    uint64_t name_hash; /* of the mapped file's name, where there is no build id */
    uint64_t checked_round, used_round;
    uint64_t faults_when_prepared; /* the process's count just before space_prepare last saw it in place */
    bool listed_among_swaps, was_searched_for_jit;
    enum { NEED_UNKNOWN, NEEDED_BY_PROGRAM, NOT_NEEDED_BY_PROGRAM } need;
    bool was_missed; /* by the last look for unmapped regions */
} Region;

/* Gives a listed region its module and one of the other states. Only a library `may_be_unloaded`. */
void region_open(Region *region, LoadedModule loaded, pid_t tid, bool may_be_unloaded);

/* Libraries without a build id can have equal fingerprints. */
bool region_keeps_its_file(const Region *region, pid_t tid);

/* Whether the process may have unmapped it. Far cheaper than listing its mappings. */
bool region_may_be_unmapped(const Region *region, pid_t tid);
bool region_is_among(const Region *region, const MappingList *mappings);
void region_close(Region *region); /* makes it stale */

/* In order, and without overlaps. All zeros is an empty one. */
typedef VECTOR(Region) RegionList;

/* These give NULL if there is none. */
Region *regions_at(const RegionList *regions, uint64_t address);
Region *regions_at_or_after(const RegionList *regions, uint64_t address);

/* Copies the path, and drops what the region overlaps. */
void regions_insert(RegionList *regions, Region region);
void regions_deinit(RegionList *regions); /* leaves it empty and usable */
