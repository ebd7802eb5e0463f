#include "naming/missing_names.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "naming/other_runtimes.h"
#include "naming/symbol_advice.h"

enum {
    NOTEWORTHY_PERCENT = 20, /* of the samples that are not idle */
    NOTEWORTHY_ONE_IN = 20,  /* of the ticks, so that a moment's work in an idle program is not */
};

static StringId add_note(Profile *profile, char *text)
{
    StringId id = profile_add_note(profile, text);
    free(text);
    return id;
}

static bool has_python_frame(const Profile *profile, const FrameId *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (profile_function(profile, profile_frame(profile, frames[i])->function)->language ==
            LANGUAGE_PYTHON)
            return true;
    return false;
}

/* Whether a sleeper waits for work or for time to pass, and so is of no interest whatever its callers are. */
static bool seems_idle(const SampleKey *key)
{
    ObjectKind kind = key->object_kind;
    return key->state == STATE_WAITING && key->gil == GIL_UNRELATED && kind != OBJECT_LOCK &&
           kind != OBJECT_FILE_LOCK && kind != OBJECT_PEER && kind != OBJECT_FILE;
}

/* What a user most wants to know of a sample is the innermost function outside the C library and the kernel.
 * Python frames say well enough what CPython is doing, and what a wait is for. Returns the function that has
 * no name, at or before that one; or NULL. */
static const Function *unnamed_near_leaf(const Profile *profile, const Map *traits, const SampleKey *key)
{
    size_t depth = 0, shown = 0;
    const FrameId *frames = profile_stack(profile, key->stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        const Frame *frame = profile_frame(profile, frames[i]);
        const Function *function = profile_function(profile, frame->function);
        if (!(frame->readings & READING_MIXED) || function->language == LANGUAGE_KERNEL)
            continue;
        const uint64_t *found = map_find(traits, frame->function);
        if (!found)
            break;
        if ((*found & TRAIT_INTERPRETER || key->state == STATE_WAITING) &&
            has_python_frame(profile, frames, depth))
            break;
        /* "[unknown code]" needs explaining wherever it is. */
        if (*found & TRAIT_UNNAMED)
            return shown && function->module && seems_idle(key) ? NULL : function;
        shown++;
    }
    return NULL;
}

static const char *advice_for(const NamerNotes *notes, const char *path)
{
    const uint64_t *advice = map_find(&notes->advice, hash_text(path));
    return !*path ? symbol_advice_for_generated_code() : advice ? (const char *)(uintptr_t)*advice : "";
}

/* Returns the note, or 0 if none is called for. */
static StringId note_missing_symbols(const NamerNotes *notes, Profile *profile)
{
    Map by_module = {0};
    uint64_t total = 0, idle = 0, unnamed = 0, most = 0;
    StringId worst = 0;
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        const SampleKey *key = profile_sample(profile, id, &count);
        const Function *function = unnamed_near_leaf(profile, &notes->traits, key);
        *(function || !seems_idle(key) ? &total : &idle) += count;
        if (!function)
            continue;
        unnamed += count;
        uint64_t in_module = *map_insert(&by_module, function->module) += count;
        if (in_module > most) {
            most = in_module;
            worst = function->module;
        }
    }
    map_deinit(&by_module);
    if (!most || 100 * unnamed < NOTEWORTHY_PERCENT * total ||
        (idle && unnamed * NOTEWORTHY_ONE_IN < profile->run.ticks))
        return 0;
    const char *path = profile_string(profile, worst);
    return add_note(profile,
                    xasprintf("%.0f%% of the samples%s are in functions of %s that have no symbol. %s",
                              100.0 * (double)most / (double)total, idle ? ", idle waits aside," : "",
                              *path ? path : "generated code", advice_for(notes, path)));
}

static char *describe_gap(CythonGapKind kind, const CythonGap *gap, const char *modules)
{
    bool one = gap->modules == 1;
    if (kind == GAP_PREBUILT)
        return xasprintf(
            "There are no Cython lines for %s, which pip or conda installed. They need a build from "
            "source with -g, and the C files that Cython generates.",
            modules);
    if (kind == GAP_NO_DEBUG_INFO)
        return xasprintf("%s %s no debug information, so no Cython lines. Compile %s with -g, and keep the C "
                         "file%s that Cython generates.",
                         modules, one ? "has" : "have", one ? "it" : "them", plural(gap->modules));
    return xasprintf(
        "Cython lines in %s need %s %s, which %s. Name the directory of the one that was compiled "
        "with --source-dir.",
        modules, one ? "the generated file" : "generated files such as", gap->first_source,
        kind == GAP_NO_SOURCE ? "is missing" : "has changed");
}

static StringId note_gap(Profile *profile, CythonGapKind kind, const CythonGap *gap)
{
    if (!gap->modules)
        return 0;
    char *modules = gap->modules == 1 ? xstrdup(gap->first)
                                      : xasprintf("%s and %zu other module%s", gap->first, gap->modules - 1,
                                                  plural(gap->modules - 1));
    StringId note = add_note(profile, describe_gap(kind, gap, modules));
    free(modules);
    return note;
}

static void count_gap(NamerNotes *notes, const ModuleIndex *index)
{
    CythonGapKind kind = symbol_advice_is_prebuilt(index->module)            ? GAP_PREBUILT
                         : index->cython_lines == CYTHON_LINES_NO_DEBUG_INFO ? GAP_NO_DEBUG_INFO
                         : index->cython_lines == CYTHON_LINES_NO_SOURCE     ? GAP_NO_SOURCE
                                                                             : GAP_STALE_SOURCE;
    CythonGap *gap = &notes->gaps[kind];
    if (gap->modules++)
        return;
    gap->first = xstrdup(text_base_name(module_path(index->module)));
    gap->first_source = index->cython_path ? xstrdup(index->cython_path) : NULL;
}

void namer_notes_add_module(NamerNotes *notes, const ModuleIndex *index)
{
    uint64_t key = hash_text(module_path(index->module)), *advice = map_insert(&notes->advice, key);
    if (!*advice)
        *advice = (uintptr_t)symbol_advice_for_module(index);
    if (index->cython_lines != CYTHON_LINES_FINE && !(*map_insert(&notes->with_gaps, key))++)
        count_gap(notes, index);
    notes->in_container |= module_root(index->module) >= 0;
}

static void withdraw_notes(NamerNotes *notes, Profile *profile)
{
    profile_withdraw_note(profile, notes->missing_symbols);
    notes->missing_symbols = 0;
    for (CythonGapKind kind = 0; kind < GAP_COUNT; kind++) {
        profile_withdraw_note(profile, notes->gaps[kind].note);
        notes->gaps[kind].note = 0;
    }
}

void namer_notes_update(NamerNotes *notes, Profile *profile, const Symbolizer *symbolizer)
{
    if (symbolizer_problem(symbolizer))
        profile_add_note(profile, symbolizer_problem(symbolizer));
    const ModuleIndex *index = NULL;
    for (size_t i = 0; (index = symbolizer_module(symbolizer, i)); i++) {
        namer_notes_add_module(notes, index);
        const char *note = other_runtime_note(module_path(index->module));
        if (note)
            profile_add_note(profile, note);
    }
    VECTOR_FOR_EACH (process, &profile->processes) { /* whose stacks may all end in generated code */
        const char *note = other_runtime_note(profile_string(profile, process->name));
        if (note)
            profile_add_note(profile, note);
    }
    withdraw_notes(notes, profile);
    notes->missing_symbols = note_missing_symbols(notes, profile);
    for (CythonGapKind kind = 0; kind < GAP_COUNT; kind++)
        notes->gaps[kind].note = note_gap(profile, kind, &notes->gaps[kind]);
    if (notes->missing_symbols && notes->in_container && !file_follows_links_in_roots())
        profile_add_note(profile,
                         "Debug files behind symbolic links in a container need openat2, from Linux 5.6. "
                         "Name their directory with --debug-dir.");
}

void namer_notes_forget_profile(NamerNotes *notes, Profile *profile)
{
    map_deinit(&notes->traits);
    withdraw_notes(notes, profile);
}

void namer_notes_deinit(NamerNotes *notes)
{
    map_deinit(&notes->traits);
    map_deinit(&notes->advice);
    map_deinit(&notes->with_gaps);
    for (CythonGapKind kind = 0; kind < GAP_COUNT; kind++) {
        free(notes->gaps[kind].first);
        free(notes->gaps[kind].first_source);
    }
}
