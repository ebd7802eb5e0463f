/* A process's mappings as perf records tell them, which stay true of its samples after it has run another
 * program or exited. Keeping them opens no file: that waits until an address space is filled. */
#pragma once

#include "space/space.h"

/* What all processes' mappings share: the paths, and the modules. It outlives them. */
typedef struct RecordedFiles RecordedFiles;

RecordedFiles *recorded_files_create(ModuleCache *cache);
void recorded_files_destroy(RecordedFiles *files);

/* All zeros is empty. */
typedef struct {
    MappingList mappings; /* oldest first, so the program leads; none overlap */
    size_t filled;        /* how many of them the address space has */
} RecordedSpace;

void recorded_space_add(RecordedSpace *recorded, RecordedFiles *files, const Mapping *mapping);

/* These replace the contents: with what a live process has now, and with a parent's. */
void recorded_space_read(RecordedSpace *recorded, RecordedFiles *files, pid_t tid);
void recorded_space_copy(RecordedSpace *recorded, const RecordedSpace *parent);

void recorded_space_deinit(RecordedSpace *recorded); /* leaves it empty and usable */

/* Adds to `space` the mappings that it lacks, and says whether there were any. `tid` may be gone. */
bool recorded_space_fill(RecordedSpace *recorded, RecordedFiles *files, pid_t tid, AddressSpace *space);

/* As space_drop_unmapped, for a space that was filled from `recorded`: no record tells of an unmapping. */
void recorded_space_drop_unmapped(RecordedSpace *recorded, pid_t tid, AddressSpace *space);

/* As space_find_modules, for a space that was filled from `recorded`. */
size_t recorded_space_find_modules(const RecordedSpace *recorded, AddressSpace *space, const char *prefix,
                                   LoadedModule *modules, size_t most);
