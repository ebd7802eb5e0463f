/* Rules from a module's unwind tables: .eh_frame, and .debug_frame, which is opened when first needed. */
#pragma once

#include "arch/frame_rule.h"
#include "symbols/debug_file.h"
#include "symbols/dwarf_view.h"
#include "symbols/function_bounds.h"

typedef enum {
    ROW_NONE,
    ROW_COMPACT,    /* fits a FrameRule, which is filled in */
    ROW_EXPRESSION, /* needs a DWARF expression */
    ROW_ROOT,       /* says that there is no caller */
} RowKind;

/* Anything but ROW_NONE is safe for libunwind to run. */
RowKind eh_frame_row(FunctionBounds *bounds, uint64_t file_address, FrameRule *rule);

/* All zeros is unopened. */
typedef struct {
    bool tried;
    ElfFile *debug_file;
    DwarfView *view;
    RangeTable functions;
} DebugFrame;

RowKind debug_frame_row(DebugFrame *table, const Module *module, const DebugSearch *search,
                        uint64_t file_address, FrameRule *rule);
void debug_frame_deinit(DebugFrame *table);
