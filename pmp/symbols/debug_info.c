#include "symbols/debug_info.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "symbols/debug_entry.h"
#include "symbols/dwarf_view.h"
#include "symbols/range_table.h"

/* Damaged entries can share children and range lists, which would make a walk take for ever. */
enum { MAX_UNITS = 1 << 20, MAX_TREE_DEPTH = 128, STEPS_PER_INDEX = 1 << 24, STEPS_PER_ADDRESS = 1 << 20 };

typedef struct {
    Dwarf_Die die;
    bool indexed;
    RangeTable functions; /* offsets of their entries */
} Unit;

struct DebugInfo {
    DwarfView *view, *shared_view;
    bool wants_lines;
    VECTOR(Unit) units;
    RangeTable unit_ranges; /* indexes in `units` */
    long steps_left;
};

static void add_ranges(DebugInfo *info, Dwarf_Die *die, RangeTable *table, uint64_t value)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; info->steps_left-- > 0 && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1) /* where linkers put what they discard */
            range_table_add(table, start, end, value);
}

/* clang writes no .debug_aranges, so the units are asked themselves. */
static void index_units(DebugInfo *info)
{
    Dwarf *dwarf = dwarf_view_handle(info->view);
    Dwarf_CU *handle = NULL;
    Unit unit = {0};
    info->steps_left = STEPS_PER_INDEX;
    while (info->units.count < MAX_UNITS &&
           !dwarf_get_units(dwarf, handle, &handle, NULL, NULL, &unit.die, NULL)) {
        if (unit.die.addr)
            add_ranges(info, &unit.die, &info->unit_ranges, info->units.count);
        VECTOR_PUSH(&info->units, unit);
    }
    range_table_sort(&info->unit_ranges);
}

DebugInfo *debug_info_open(const ElfFile *file, const ElfFile *shared, bool wants_lines)
{
    static const char *const sections[] = {
        ".debug_line",        ".debug_info", ".debug_abbrev", ".debug_str",      ".debug_line_str",
        ".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists", NULL};
    const char *const *needed = wants_lines ? sections : sections + 1;
    DwarfView *view = dwarf_view_open(file, needed);
    if (!view)
        return NULL;
    DebugInfo *info = xmalloc(sizeof *info);
    *info = (DebugInfo){.view = view,
                        .shared_view = shared ? dwarf_view_open(shared, needed) : NULL,
                        .wants_lines = wants_lines};
    if (info->shared_view)
        dwarf_setalt(dwarf_view_handle(view), dwarf_view_handle(info->shared_view));
    index_units(info);
    return info;
}

void debug_info_close(DebugInfo *info)
{
    if (!info)
        return;
    VECTOR_FOR_EACH (unit, &info->units)
        VECTOR_FREE(&unit->functions);
    VECTOR_FREE(&info->units);
    VECTOR_FREE(&info->unit_ranges);
    dwarf_view_close(info->view);
    dwarf_view_close(info->shared_view);
    free(info);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type;
}

static void index_functions(DebugInfo *info, Unit *unit, Dwarf_Die *parent,
                            size_t depth) // NOLINT(misc-no-recursion)
{
    Dwarf_Die die;
    if (depth == MAX_TREE_DEPTH || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(info, &die, &unit->functions, dwarf_dieoffset(&die));
        if (may_hold_functions(tag))
            index_functions(info, unit, &die, depth + 1);
    } while (info->steps_left-- > 0 && !dwarf_siblingof(&die, &die));
}

static bool find_function(DebugInfo *info, Unit *unit, uint64_t address, Dwarf_Die *function)
{
    if (!unit->indexed) {
        info->steps_left = STEPS_PER_INDEX;
        index_functions(info, unit, &unit->die, 0);
        range_table_sort(&unit->functions);
        unit->indexed = true;
    }
    const Range *range = range_table_find(&unit->functions, address);
    return range && dwarf_offdie(dwarf_view_handle(info->view), range->value, function);
}

static bool holds(DebugInfo *info, Dwarf_Die *die, uint64_t address)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; info->steps_left-- > 0 && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start <= address && address < end)
            return true;
    return false;
}

/* A block need not state its addresses, so one without any is searched too. */
static bool find_inlined(DebugInfo *info, Dwarf_Die *parent, uint64_t address, size_t depth,
                         Dwarf_Die *call) // NOLINT(misc-no-recursion)
{
    Dwarf_Die die;
    if (depth == MAX_TREE_DEPTH || dwarf_child(parent, &die))
        return false;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && holds(info, &die, address)) {
            *call = die;
            return true;
        }
        if (tag == DW_TAG_lexical_block &&
            (holds(info, &die, address) ||
             (!dwarf_hasattr(&die, DW_AT_low_pc) && !dwarf_hasattr(&die, DW_AT_ranges))) &&
            find_inlined(info, &die, address, depth + 1, call))
            return true;
    } while (info->steps_left-- > 0 && !dwarf_siblingof(&die, &die));
    return false;
}

/* gcc splits a function in two and may then inline one half in the other, with the call on its first line. */
static bool is_own_other_half(const DebugFunction *caller, const DebugFunction *callee)
{
    return caller->name && caller->name == callee->name && caller->linker_name == callee->linker_name &&
           caller->place.line == callee->declared.line && caller->declared.line == callee->declared.line;
}

/* Returns true if the address lies in a call that is not shown, so that the last function's place is that
 * call. */
static bool add_inlined(DebugInfo *info, Dwarf_Die die, uint64_t address, DebugChain *chain)
{
    bool in_hidden_call = false;
    info->steps_left = STEPS_PER_ADDRESS;
    while (find_inlined(info, &die, address, 0, &die)) {
        DebugFunction *caller = &chain->functions[chain->count - 1], *callee = caller + 1;
        if (!in_hidden_call)
            caller->place = debug_entry_call_site(&die, info->wants_lines);
        if (chain->count == MAX_INLINE_DEPTH)
            return true;
        debug_entry_describe(&die, info->wants_lines, callee);
        in_hidden_call = (!callee->name && !callee->linker_name) || debug_entry_is_stand_in(&die);
        if (!in_hidden_call && !is_own_other_half(caller, callee))
            chain->count++;
    }
    return in_hidden_call;
}

bool debug_info_find(DebugInfo *info, uint64_t file_address, DebugChain *chain)
{
    const Range *range = range_table_find(&info->unit_ranges, file_address);
    if (!range)
        return false;
    Unit *unit = &info->units.items[range->value];
    chain->language = debug_entry_language(&unit->die);
    chain->count = 1;
    chain->functions[0] = (DebugFunction){0};

    Dwarf_Die die;
    bool place_is_final = false;
    if (find_function(info, unit, file_address, &die)) {
        chain->language = debug_entry_describe(&die, info->wants_lines, chain->functions);
        place_is_final = add_inlined(info, die, file_address, chain);
    }
    if (!place_is_final)
        chain->functions[chain->count - 1].place =
            info->wants_lines ? debug_entry_line(&unit->die, file_address) : (SourcePlace){0};
    return true;
}
