/* Where debug files and generated sources may be found, beyond the usual places. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *const *debug_dirs;
    size_t debug_dir_count;
    const char *const *source_dirs;
    size_t source_dir_count;
    bool debuginfod;
} DebugSearch;
