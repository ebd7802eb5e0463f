#include "symbols/locate.h"

#include <inttypes.h>
#include <limits.h>

#include "arch/frames.h"
#include "base/alloc.h"
#include "base/text.h"

/* Start-up code is a few instructions, and may have neither a size nor unwind rules. */
enum { ENTRY_CODE_SIZE = 64 };

static const char *keep(Locator *locator, const char *text)
{
    return interner_bytes(&locator->strings,
                          interner_add(&locator->strings, text, strnlen(text, MAX_NAME_LENGTH)));
}

static const char *keep_and_free(Locator *locator, char *text)
{
    const char *kept = keep(locator, text);
    free(text);
    return kept;
}

static SourceFrame frame_named(Locator *locator, const ModuleIndex *index, const char *linker_name,
                               Language language)
{
    const char *raw_name = keep(locator, linker_name);
    uint64_t key[] = {(uintptr_t)index, (uintptr_t)raw_name, language};
    uint32_t id = interner_add(&locator->cleaned, key, sizeof key);
    if (id == locator->clean_frames.count) {
        CleanName name = clean_name(raw_name, language, &index->context);
        VECTOR_PUSH(&locator->clean_frames, (SourceFrame){.name = keep_and_free(locator, name.text),
                                                          .raw_name = raw_name,
                                                          .language = name.language,
                                                          .role = name.role});
    }
    return locator->clean_frames.items[id];
}

static const char *qualified_name(Locator *locator, const DebugFunction *function, size_t scope_count,
                                  const char *name)
{
    for (size_t i = scope_count; i--;)
        name = keep_and_free(locator, xasprintf("%.*s::%s", MAX_NAME_LENGTH, function->scopes[i], name));
    return name;
}

static SourceFrame frame_described(Locator *locator, const ModuleIndex *index, const DebugFunction *function,
                                   Language language)
{
    if (function->linker_name)
        return frame_named(locator, index, function->linker_name, language);
    SourceFrame frame = frame_named(locator, index, function->name, language);
    if (frame.language == language)
        frame.name = qualified_name(locator, function, function->scope_count, frame.name);
    return frame;
}

/* The symbol of a contained procedure lacks its host, and that of the main program its name. */
static void refine_fortran_name(Locator *locator, const DebugFunction *function, SourceFrame *frame)
{
    size_t scope_count = function->scope_count;
    if (!function->name || function->linker_name || frame->role == ROLE_GLUE ||
        text_starts_with(function->name, "master."))
        return;
    if (!text_ends_with(frame->name, OPENMP_SUFFIX))
        frame->name = qualified_name(locator, function, scope_count, keep(locator, function->name));
    else if (scope_count && !text_starts_with(function->scopes[scope_count - 1], "master."))
        frame->name = qualified_name(locator, function, scope_count - 1,
                                     keep_and_free(locator, xasprintf("%.*s" OPENMP_SUFFIX, MAX_NAME_LENGTH,
                                                                      function->scopes[scope_count - 1])));
}

static const char *path_of(Locator *locator, const SourcePlace *place)
{
    const char *path = place->path;
    if (!path || *path == '/' || !place->directory || *place->directory != '/')
        return path ? keep(locator, path) : NULL;
    while (text_starts_with(path, "./"))
        path += strlen("./");
    return keep_and_free(locator, xasprintf("%.*s/%.*s", PATH_MAX, place->directory, PATH_MAX, path));
}

static void set_place(Locator *locator, const DebugFunction *function, SourceFrame *frame)
{
    frame->function_file = path_of(locator, &function->declared);
    frame->first_line = frame->function_file ? function->declared.line : 0;
    frame->file = function->place.line ? path_of(locator, &function->place) : NULL;
    frame->line = frame->file ? function->place.line : 0;
}

static bool is_cython_file(const char *path)
{
    return path && (text_ends_with(path, ".pyx") || text_ends_with(path, ".pxd") ||
                    text_ends_with(path, ".pxi") || text_ends_with(path, ".py"));
}

static const char *cython_place(Locator *locator, CythonSource *source, uint32_t *line)
{
    const char *path = source ? cython_source_place(source, *line, line) : NULL;
    *line = path ? *line : 0;
    return path ? keep(locator, path) : NULL;
}

/* Turns C lines into Cython's. `function` is NULL without debug information. */
static void set_cython_place(Locator *locator, ModuleIndex *index, const DebugFunction *function,
                             SourceFrame *frame)
{
    if (is_cython_file(frame->file)) /* by #line directives */
        return;
    CythonSource *source = NULL;
    if (function && function->name && frame->function_file)
        source = module_index_cython_source(index, frame->function_file, keep(locator, function->name),
                                            frame->first_line);
    else if (!module_index_debug_info(index))
        index->cython_lines = CYTHON_LINES_NO_DEBUG_INFO;
    frame->file = cython_place(locator, frame->file == frame->function_file ? source : NULL, &frame->line);
    frame->function_file = cython_place(locator, source, &frame->first_line);
}

static SourceFrame frame_without_symbol(Locator *locator, const ModuleIndex *index, const Symbol *symbol)
{
    const char *name = keep_and_free(
        locator, xasprintf("%s+0x%" PRIx64, text_base_name(module_path(index->module)), symbol->start));
    return (SourceFrame){.name = name, .raw_name = name};
}

static bool find_stub(Locator *locator, ModuleIndex *index, uint64_t address, SourceFrame *frame)
{
    Callee callee = imports_stub_holding(&index->imports, address);
    Symbol local = callee.address ? symbol_table_find(&index->symbols, callee.address) : (Symbol){0};
    const char *name = local.name && local.start == callee.address ? local.name : callee.import;
    if (!name)
        return false;
    *frame = frame_named(locator, index, name, LANGUAGE_COUNT);
    frame->name = keep_and_free(locator, xasprintf("%s@plt", frame->name));
    frame->raw_name = keep_and_free(locator, xasprintf("%s@plt", frame->raw_name));
    return true;
}

static bool is_signal_return(const ElfFile *file, uint64_t address)
{
    Cursor bytes = elf_file_at(file, address);
    Code code = {bytes.next, address, address + bytes.left, file->word_size};
    FrameRule rule;
    return code.start < code.end && arch_signal_rule(&code, address, &rule);
}

static void describe(ModuleIndex *index, uint64_t address, CodeOwner owner, DebugChain *chain)
{
    bool shows_inlines = owner == OWNER_PROGRAM;
    DebugInfo *info = shows_inlines || index->options->wants_lines ? module_index_debug_info(index) : NULL;
    if (!info || !debug_info_find(info, address, chain)) {
        chain->language = LANGUAGE_COUNT;
        chain->count = 0;
    } else if (!shows_inlines) {
        chain->count = 1;
    }
}

const Location *locate(Locator *locator, ModuleIndex *index, uint64_t file_address, bool is_return)
{
    const ElfFile *file = module_file(index->module);
    uint64_t address = file_address - is_return; /* a call may be its function's last instruction */
    Symbol symbol = symbol_table_find(&index->symbols, address);
    CodeOwner owner = code_owners_find(&index->owners, &symbol);
    DebugChain chain;
    describe(index, address, owner, &chain);

    size_t count = chain.count ? chain.count : 1;
    Location *location = arena_allocate(&locator->locations, sizeof *location + count * sizeof(SourceFrame));
    *location = (Location){.owner = owner,
                           .has_symbol = true,
                           .is_entry_point = file->entry && address - file->entry < ENTRY_CODE_SIZE,
                           .is_signal_return = is_signal_return(file, address),
                           .count = count};
    SourceFrame *real = &location->frames[count - 1];
    if (symbol.name) {
        *real = frame_named(locator, index, symbol.name, chain.language);
    } else if (chain.count && (chain.functions[0].name || chain.functions[0].linker_name)) {
        *real = frame_described(locator, index, chain.functions, chain.language);
    } else if (!find_stub(locator, index, address, real)) {
        *real = frame_without_symbol(locator, index, &symbol);
        location->has_symbol = false;
    }
    if (symbol.name && chain.language == LANGUAGE_FORTRAN)
        refine_fortran_name(locator, chain.functions, real);

    for (size_t i = 0; i < count; i++) {
        const DebugFunction *function = chain.count ? &chain.functions[i] : NULL;
        SourceFrame *frame = real - i;
        if (i)
            *frame = frame_described(locator, index, function, chain.language);
        if (function && index->options->wants_lines)
            set_place(locator, function, frame);
        if (frame->language == LANGUAGE_CYTHON && index->options->wants_lines)
            set_cython_place(locator, index, function, frame);
    }
    return location;
}

size_t locator_size(const Locator *locator)
{
    return interner_memory(&locator->strings) + locator->locations.total_size +
           interner_memory(&locator->cleaned) + locator->clean_frames.capacity * sizeof(SourceFrame);
}

void locator_deinit(Locator *locator)
{
    interner_deinit(&locator->strings);
    arena_deinit(&locator->locations);
    interner_deinit(&locator->cleaned);
    VECTOR_FREE(&locator->clean_frames);
}
