#include "symbols/debug_entry.h"

#include <dwarf.h>

enum {
    MAX_REFERENCES = 8,
    MAX_SCOPE_STEPS = 1 << 20,
    LANG_CPP_17 = 0x2a,
    LANG_CPP_20 = 0x2b,
    LANG_FORTRAN_18 = 0x2d
};

Language debug_entry_language(Dwarf_Die *unit)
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

Language debug_entry_describe(Dwarf_Die *entry, bool wants_paths, DebugFunction *function)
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
    Language language = debug_entry_language(&speaker);
    if (!function->linker_name && (language == LANGUAGE_CPP || language == LANGUAGE_FORTRAN))
        find_scopes(&declaration, unit, function);
    return language;
}

/* Compilers put the same mark on lambdas, implicit methods and OpenMP regions, which are worth seeing. */
bool debug_entry_is_stand_in(Dwarf_Die *inlined_call)
{
    const char *name = string_of(inlined_call, DW_AT_name);
    return name && dwarf_hasattr_integrate(inlined_call, DW_AT_artificial) &&
           !dwarf_hasattr_integrate(inlined_call, DW_AT_object_pointer) && !strpbrk(name, ".({<");
}

SourcePlace debug_entry_call_site(Dwarf_Die *inlined_call, bool wants_paths)
{
    return place_of(inlined_call, DW_AT_call_file, DW_AT_call_line, wants_paths);
}

SourcePlace debug_entry_line(Dwarf_Die *unit, uint64_t file_address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, file_address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) || line <= 0)
        return (SourcePlace){0};
    return (SourcePlace){string_of(unit, DW_AT_comp_dir), dwarf_linesrc(row, NULL, NULL), (uint32_t)line};
}
