/* A module's unwind tables, .eh_frame and .debug_frame, each opened when it is first needed. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/frame_rule.h"
#include "symbols/debug_search.h"
#include "symbols/dwarf_view.h"
#include "symbols/module.h"

typedef enum {
    ROW_NONE,
    ROW_COMPACT, /* fits a FrameRule */
    ROW_GENERAL, /* needs a DWARF expression */
    ROW_ROOT,    /* says that there is no caller */
} RowKind;

/* All zeros is unopened. */
typedef struct {
    bool tried_eh_frame, tried_debug_frame;
    Elf *elf;
    Dwarf_CFI *eh_frame, *debug_frame;
    ElfFile *debug_file;
    DwarfView *debug_view;
} UnwindTables;

/* `rule` is filled for ROW_COMPACT. */
RowKind tables_eh_frame_row(UnwindTables *tables, const Module *module, uint64_t file_address,
                            FrameRule *rule);
RowKind tables_debug_frame_row(UnwindTables *tables, const Module *module, const DebugSearch *search,
                               uint64_t file_address, FrameRule *rule);
void tables_deinit(UnwindTables *tables);
