/* The names that a JIT compiler writes to /tmp/perf-PID.map, a line "START SIZE NAME" for each piece of code.
 * The file grows while the process runs, and a later line overrides an earlier one. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct PerfMap PerfMap;

/* `root` is the process's root directory or -1, and stays the caller's. Only a file that belongs to `owner`
 * or to root is believed. */
PerfMap *perf_map_create(int root, pid_t inner_pid, uid_t owner);
void perf_map_destroy(PerfMap *map);

/* Reads what was added to the file, which need not exist yet. */
void perf_map_refresh(PerfMap *map);

/* Valid until the next refresh; or NULL. */
const char *perf_map_find(const PerfMap *map, uint64_t address);
