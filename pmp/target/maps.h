/* The executable mappings of a process, as /proc/PID/maps lists them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

typedef struct {
    uint64_t start, end, file_offset;
    uint64_t device, inode;  /* both 0 without a file */
    uint64_t header_address; /* where the file's first byte is mapped; 0 if that is not known */
    const char *path;        /* also "[vdso]", or ""; without " (deleted)" */
    uint64_t generation;     /* tells apart the files that have had the inode; 0 if that is not known */
} Mapping;

typedef VECTOR(Mapping) MappingList;

/* Appends the executable mappings, which are in order and do not overlap; lines that would break that, or
 * make no sense, are skipped. Edits `text`, and the paths point into it. */
void maps_parse(char *text, MappingList *mappings);

typedef struct {
    MappingList mappings;
    char *text; /* that the paths point into, or NULL */
    size_t text_size;
} Maps;

Maps maps_read(pid_t tid); /* empty if the process is gone */
void maps_deinit(Maps *maps);
