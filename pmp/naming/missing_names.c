#include "naming/missing_names.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

enum { NOTEWORTHY_PERCENT = 20 };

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

/* What a user most wants to know of a sample is the innermost function outside the C library and the kernel,
 * and outside CPython if Python frames say what that is doing. Returns the function that has no name, at or
 * before that one; or NULL. */
static const Function *unnamed_near_leaf(const Profile *profile, const Map *traits, StackId stack)
{
    size_t depth = 0;
    const FrameId *frames = profile_stack(profile, stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        const Frame *frame = profile_frame(profile, frames[i]);
        const Function *function = profile_function(profile, frame->function);
        if (!(frame->readings & READING_MIXED) || function->language == LANGUAGE_KERNEL)
            continue;
        const uint64_t *found = map_find(traits, frame->function);
        if (!found)
            break;
        if (*found & TRAIT_INTERPRETER && has_python_frame(profile, frames, depth))
            break;
        if (*found & TRAIT_UNNAMED)
            return function;
    }
    return NULL;
}

static const char *advice_for(const char *path)
{
    if (!*path)
        return "Have the runtime write /tmp/perf-PID.map: node --perf-basic-prof, python -X perf, or jcmd "
               "PID Compiler.perfmap.";
    if (!strcmp(path, "[vdso]"))
        return "Its symbols come with the kernel's debug package.";
    if ((text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/")) ||
        text_starts_with(path, "/lib") || text_starts_with(path, "/bin/") || text_starts_with(path, "/sbin/"))
        return "Install its debug package (-dbgsym, -dbg or -debuginfo), or use --debuginfod.";
    return "Name the directory of its debug file or of an unstripped copy with --debug-dir.";
}

/* Returns the note, or 0 if none is called for. */
static StringId note_missing_symbols(Profile *profile, const Map *traits)
{
    Map by_module = {0};
    uint64_t total = 0, unnamed = 0, most = 0;
    StringId worst = 0;
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        const Function *function =
            unnamed_near_leaf(profile, traits, profile_sample(profile, id, &count)->stack);
        total += count;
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
    if (!most || 100 * unnamed < NOTEWORTHY_PERCENT * total)
        return 0;
    const char *path = profile_string(profile, worst);
    return add_note(profile, xasprintf("%.0f%% of the samples are in functions of %s that have no symbol. %s",
                                       100.0 * (double)most / (double)total, *path ? path : "generated code",
                                       advice_for(path)));
}

static void note_cython_lines(Profile *profile, const ModuleIndex *index)
{
    const char *name = text_base_name(module_path(index->module));
    if (index->cython_lines == CYTHON_LINES_NO_DEBUG_INFO)
        add_note(profile, xasprintf("%s has no debug information, so no Cython lines. Compile it with -g, "
                                    "and keep the C file that Cython generates.",
                                    name));
    else if (index->cython_lines != CYTHON_LINES_FINE)
        add_note(profile,
                 xasprintf("Cython lines in %s need the generated file %s, which %s. Name the directory of "
                           "the one that was compiled with --source-dir.",
                           name, index->cython_path,
                           index->cython_lines == CYTHON_LINES_NO_SOURCE ? "is missing" : "has changed"));
}

void namer_notes_add_module(NamerNotes *notes, Profile *profile, const ModuleIndex *index)
{
    note_cython_lines(profile, index);
    notes->in_container |= module_root(index->module) >= 0;
}

void namer_notes_update(NamerNotes *notes, Profile *profile, const Symbolizer *symbolizer)
{
    if (symbolizer_problem(symbolizer))
        profile_add_note(profile, symbolizer_problem(symbolizer));
    profile_withdraw_note(profile, notes->missing_symbols);
    notes->missing_symbols = note_missing_symbols(profile, &notes->traits);
    const ModuleIndex *index = NULL;
    for (size_t i = 0; (index = symbolizer_module(symbolizer, i)); i++)
        namer_notes_add_module(notes, profile, index);
    if (notes->missing_symbols && notes->in_container && !file_follows_links_in_roots())
        profile_add_note(profile,
                         "Debug files behind symbolic links in a container need openat2, from Linux 5.6. "
                         "Name their directory with --debug-dir.");
}
