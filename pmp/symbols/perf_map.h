/* The names that a JIT compiler writes to /tmp/perf-PID.map, a line "START SIZE NAME" for each piece of code.
 * The file grows while the process runs, and a later line overrides an earlier one. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct PerfMap PerfMap;

typedef struct {
    int root;        /* its root directory, or -1 */
    pid_t inner_pid; /* the id that it has for itself */
    uid_t owner;     /* only a file of this user's or of root's is believed */
    time_t start;    /* a file last written before this is that of an earlier process with the id */
} PerfMapWriter;

/* The writer's root stays the caller's. */
PerfMap *perf_map_create(PerfMapWriter writer);
void perf_map_destroy(PerfMap *map);

/* Reads what was added to the file, which need not exist yet. */
void perf_map_refresh(PerfMap *map);

/* Valid until the next refresh; or NULL. */
const char *perf_map_find(const PerfMap *map, uint64_t address);
