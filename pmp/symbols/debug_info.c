#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/alloc.h"
#include "symbols/dwarf_view.h"
#include "symbols/range_table.h"

enum {
    MAX_REFERENCES = 8,
    MAX_SCOPE_STEPS = 1 << 20,
    LANG_CPP_17 = 0x2a,
    LANG_CPP_20 = 0x2b,
    LANG_FORTRAN_18 = 0x2d
};

static Language die_language(Dwarf_Die *unit)
{
    switch (dwarf_srclang(unit)) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CPP_17:
    case LANG_CPP_20:
        return LANGUAGE_CPP;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case LANG_FORTRAN_18:
        return LANGUAGE_FORTRAN;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_NATIVE;
    }
}

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
    return text && *text ? text : NULL;
}

static SourcePlace place_of(Dwarf_Die *entry, unsigned file_name, unsigned line_name, bool wants_path)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    SourcePlace place = {0};
    if (!dwarf_formudata(dwarf_attr_integrate(entry, line_name, &attribute), &number))
        place.line = (uint32_t)number;

    /* The number counts in the unit that holds the attribute; from DWARF 5 on, it starts at 0. */
    Dwarf_Die unit;
    Dwarf_Half version = 0;
    Dwarf_Files *files = NULL;
    if (wants_path && !dwarf_formudata(dwarf_attr_integrate(entry, file_name, &attribute), &number) &&
        dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) &&
        (number || version >= 5) && !dwarf_getsrcfiles(&unit, &files, NULL)) {
        place.path = dwarf_filesrc(files, number, NULL, NULL);
        place.directory = string_of(&unit, DW_AT_comp_dir);
    }
    return place;
}

/* The entry that stands where the source declares the function. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    Dwarf_Attribute reference;
    Dwarf_Die next;
    for (size_t i = 0; i < MAX_REFERENCES; i++) {
        if ((!dwarf_attr(&entry, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(&entry, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &next))
            break;
        entry = next;
    }
    return entry;
}

/* Entries have no link to their parent, so this descends from the unit by offset. */
static bool step_towards(Dwarf_Die *scope, Dwarf_Off offset, long *steps_left)
{
    Dwarf_Die next;
    if (dwarf_child(scope, scope))
        return false;
    while ((*steps_left)-- > 0 && dwarf_dieoffset(scope) < offset && !dwarf_siblingof(scope, &next) &&
           dwarf_dieoffset(&next) <= offset)
        *scope = next;
    return *steps_left > 0 && dwarf_dieoffset(scope) < offset;
}

static const char *scope_name(Dwarf_Die *scope)
{
    const char *name = string_of(scope, DW_AT_name);
    int tag = dwarf_tag(scope);
    if (name || tag == DW_TAG_lexical_block)
        return name;
    return tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
}

static void find_scopes(Dwarf_Die *declaration, Dwarf_Die scope, DebugFunction *function)
{
    long steps_left = MAX_SCOPE_STEPS;
    while (function->scope_count < MAX_SCOPE_DEPTH &&
           step_towards(&scope, dwarf_dieoffset(declaration), &steps_left))
        if ((function->scopes[function->scope_count] = scope_name(&scope)))
            function->scope_count++;
}

/* Fills in all but `place`, for a function or an inlined call. Returns its language, which after link-time
 * optimization is not that of the unit around it. Paths cost a unit's whole line table. */
static Language die_describe(Dwarf_Die *entry, bool wants_paths, DebugFunction *function)
{
    *function = (DebugFunction){.name = string_of(entry, DW_AT_name),
                                .linker_name = string_of(entry, DW_AT_linkage_name),
                                .declared = place_of(entry, DW_AT_decl_file, DW_AT_decl_line, wants_paths)};
    if (!function->linker_name)
        function->linker_name = string_of(entry, DW_AT_MIPS_linkage_name);

    Dwarf_Die declaration = declaration_of(*entry), unit;
    if (!dwarf_diecu(&declaration, &unit, NULL, NULL))
        return LANGUAGE_NATIVE;
    Dwarf_Die speaker = unit;
    if (!dwarf_hasattr(&unit, DW_AT_language)) /* a part that dwz shares between units */
        dwarf_diecu(entry, &speaker, NULL, NULL);
    Language language = die_language(&speaker);
    if (!function->linker_name && (language == LANGUAGE_CPP || language == LANGUAGE_FORTRAN))
        find_scopes(&declaration, unit, function);
    return language;
}

/* Whether a header asks that the function be seen as part of its caller, as _FORTIFY_SOURCE's wrappers and
 * vector intrinsics do. Compilers put the same mark on lambdas, implicit methods and OpenMP regions, which
 * are worth seeing. */
static bool die_is_artificial(Dwarf_Die *inlined_call)
{
    const char *name = string_of(inlined_call, DW_AT_name);
    return name && dwarf_hasattr_integrate(inlined_call, DW_AT_artificial) &&
           !dwarf_hasattr_integrate(inlined_call, DW_AT_object_pointer) && !strpbrk(name, ".({<");
}

static SourcePlace die_call_site(Dwarf_Die *inlined_call, bool wants_paths)
{
    return place_of(inlined_call, DW_AT_call_file, DW_AT_call_line, wants_paths);
}

static SourcePlace die_line(Dwarf_Die *unit, uint64_t file_address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, file_address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) || line <= 0)
        return (SourcePlace){0};
    return (SourcePlace){string_of(unit, DW_AT_comp_dir), dwarf_linesrc(row, NULL, NULL), (uint32_t)line};
}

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
            caller->place = die_call_site(&die, info->wants_lines);
        if (chain->count == MAX_INLINE_DEPTH)
            return true;
        die_describe(&die, info->wants_lines, callee);
        in_hidden_call = (!callee->name && !callee->linker_name) || die_is_artificial(&die);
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
    chain->language = die_language(&unit->die);
    chain->count = 1;
    chain->functions[0] = (DebugFunction){0};

    Dwarf_Die die;
    bool place_is_final = false;
    if (find_function(info, unit, file_address, &die)) {
        chain->language = die_describe(&die, info->wants_lines, chain->functions);
        place_is_final = add_inlined(info, die, file_address, chain);
    }
    if (!place_is_final)
        chain->functions[chain->count - 1].place =
            info->wants_lines ? die_line(&unit->die, file_address) : (SourcePlace){0};
    return true;
}
