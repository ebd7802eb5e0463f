/* A process's mappings as perf records tell them, which stay true of its samples after it has run another
 * program or exited. Keeping them opens no file: that waits for space_update. */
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
    RecordedFiles *files; /* set by recorded_space_source */
} RecordedSpace;

void recorded_space_add(RecordedSpace *recorded, RecordedFiles *files, const Mapping *mapping);

/* These replace the contents: with what a live process has now, and with a parent's. */
void recorded_space_read(RecordedSpace *recorded, RecordedFiles *files, pid_t tid);
void recorded_space_copy(RecordedSpace *recorded, const RecordedSpace *parent);

void recorded_space_deinit(RecordedSpace *recorded); /* leaves it empty and usable */

/* For one address space at a time, which `recorded` outlives. */
MappingSource recorded_space_source(RecordedSpace *recorded, RecordedFiles *files);
