/* Where a Go program keeps its goroutines, and what their fields mean. All of it is read from what the
 * program has for its own reflection and tracebacks, which stripping leaves. */
#pragma once

#include "symbols/module.h"
#include "symbols/range_table.h"
#include "target/memory.h"

enum { LARGEST_GOROUTINE = 1024, MOST_STATUSES = 16, MOST_WAIT_REASONS = 128, LONGEST_WORDS = 40 };

typedef char GoWords[LONGEST_WORDS];

typedef struct {
    uint64_t all_goroutines; /* the runtime address of a slice */
    struct {
        uint32_t stack, top_sp, status, id, wait_reason, start_pc;
        uint32_t sp, pc, frame_pointer, link; /* as it left them */
        uint32_t call_sp, call_pc;            /* in a system call, or in C */
    } fields;                                 /* offsets in a runtime.g */
    uint32_t size;                            /* that holds all those */
    GoWords statuses[MOST_STATUSES], wait_reasons[MOST_WAIT_REASONS];
} GoLayout;

/* `functions` are the module's, from go_table_read, and sorted. False if any part is missing. */
bool go_layout_read(GoLayout *layout, LoadedModule module, const RangeTable *functions, Memory memory);

/* "go1.22.3", or "Go" if the file does not say. */
void go_read_version(const ElfFile *file, GoWords version);
