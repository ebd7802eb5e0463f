#include "symbols/symbolizer.h"

#include <inttypes.h>
#include <limits.h>

#include "arch/calls.h"
#include "arch/frames.h"
#include "base/alloc.h"
#include "base/text.h"

/* Start-up code is a few instructions, and may have neither a size nor unwind rules. */
enum { ENTRY_CODE_SIZE = 64 };

/* `library` is set in the keys of symbolizer_called_in, and NULL in those of symbolizer_locate. */
typedef struct {
    const Module *module, *library;
    uint64_t address, is_return;
} CacheKey;

struct Symbolizer {
    IndexOptions options;
    const char *problem;
    VECTOR(ModuleIndex *) modules;
    Map module_numbers; /* by address: 1 + the place in `modules` */
    Interner keys;
    VECTOR(const void *) results; /* by the id of the key */
    Interner strings;
    Arena locations;
    Interner cleaned;                 /* names that were cleaned, since that may search a whole module */
    VECTOR(SourceFrame) clean_frames; /* by their id */
};

Symbolizer *symbolizer_create(const DebugSearch *search, bool wants_lines)
{
    Symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->options = (IndexOptions){.search = search, .wants_lines = wants_lines};
    if (search->debuginfod)
        symbolizer->options.debuginfod = debuginfod_create(&symbolizer->problem);
    return symbolizer;
}

void symbolizer_destroy(Symbolizer *symbolizer)
{
    symbolizer_forget(symbolizer);
    VECTOR_FOR_EACH (index, &symbolizer->modules)
        module_index_destroy(*index);
    VECTOR_FREE(&symbolizer->modules);
    map_deinit(&symbolizer->module_numbers);
    debuginfod_destroy(symbolizer->options.debuginfod);
    free(symbolizer);
}

ModuleIndex *symbolizer_index(Symbolizer *symbolizer, const Module *module)
{
    uint64_t *number = map_insert(&symbolizer->module_numbers, (uintptr_t)module);
    if (!*number) {
        VECTOR_PUSH(&symbolizer->modules, module_index_create(module, &symbolizer->options));
        *number = symbolizer->modules.count;
    }
    return symbolizer->modules.items[*number - 1];
}

static const char *keep_part(Symbolizer *symbolizer, const char *text, size_t length)
{
    return interner_bytes(&symbolizer->strings, interner_add(&symbolizer->strings, text, length));
}

static const char *keep(Symbolizer *symbolizer, const char *text)
{
    return keep_part(symbolizer, text, strnlen(text, MAX_NAME_LENGTH));
}

static const char *keep_and_free(Symbolizer *symbolizer, char *text)
{
    const char *kept = keep(symbolizer, text);
    free(text);
    return kept;
}

static SourceFrame frame_from_symbol(Symbolizer *symbolizer, const ModuleIndex *index,
                                     const char *linker_name, Language language)
{
    const char *raw_name = keep(symbolizer, linker_name);
    uint64_t key[] = {(uintptr_t)index, (uintptr_t)raw_name, language};
    uint32_t id = interner_add(&symbolizer->cleaned, key, sizeof key);
    if (id == symbolizer->clean_frames.count) {
        CleanName name = clean_name(raw_name, language, &index->context);
        VECTOR_PUSH(&symbolizer->clean_frames, (SourceFrame){.name = keep_and_free(symbolizer, name.text),
                                                             .raw_name = raw_name,
                                                             .language = name.language,
                                                             .role = name.role});
    }
    return symbolizer->clean_frames.items[id];
}

static const char *qualified_name(Symbolizer *symbolizer, const DebugFunction *function, size_t scope_count,
                                  const char *name)
{
    for (size_t i = scope_count; i--;)
        name = keep_and_free(symbolizer, xasprintf("%.*s::%s", MAX_NAME_LENGTH, function->scopes[i], name));
    return name;
}

static SourceFrame frame_from_dwarf(Symbolizer *symbolizer, const ModuleIndex *index,
                                    const DebugFunction *function, Language language)
{
    if (function->linker_name)
        return frame_from_symbol(symbolizer, index, function->linker_name, language);
    SourceFrame frame = frame_from_symbol(symbolizer, index, function->name, language);
    if (frame.language == language)
        frame.name = qualified_name(symbolizer, function, function->scope_count, frame.name);
    return frame;
}

/* The symbol of a contained procedure lacks its host, and that of the main program its name. */
static void refine_fortran_name(Symbolizer *symbolizer, const DebugFunction *function, SourceFrame *frame)
{
    size_t scope_count = function->scope_count;
    if (!function->name || function->linker_name || frame->role == ROLE_GLUE ||
        text_starts_with(function->name, "master."))
        return;
    if (!text_ends_with(frame->name, OPENMP_SUFFIX))
        frame->name = qualified_name(symbolizer, function, scope_count, keep(symbolizer, function->name));
    else if (scope_count && !text_starts_with(function->scopes[scope_count - 1], "master."))
        frame->name =
            qualified_name(symbolizer, function, scope_count - 1,
                           keep_and_free(symbolizer, xasprintf("%.*s" OPENMP_SUFFIX, MAX_NAME_LENGTH,
                                                               function->scopes[scope_count - 1])));
}

static const char *path_of(Symbolizer *symbolizer, const SourcePlace *place)
{
    const char *path = place->path;
    if (!path || *path == '/' || !place->directory || *place->directory != '/')
        return path ? keep(symbolizer, path) : NULL;
    while (text_starts_with(path, "./"))
        path += strlen("./");
    return keep_and_free(symbolizer, xasprintf("%.*s/%.*s", PATH_MAX, place->directory, PATH_MAX, path));
}

static void set_place(Symbolizer *symbolizer, const DebugFunction *function, SourceFrame *frame)
{
    frame->function_file = path_of(symbolizer, &function->declared);
    frame->first_line = frame->function_file ? function->declared.line : 0;
    frame->file = function->place.line ? path_of(symbolizer, &function->place) : NULL;
    frame->line = frame->file ? function->place.line : 0;
}

static bool is_cython_file(const char *path)
{
    return path && (text_ends_with(path, ".pyx") || text_ends_with(path, ".pxd") ||
                    text_ends_with(path, ".pxi") || text_ends_with(path, ".py"));
}

static const char *cython_place(Symbolizer *symbolizer, CythonSource *source, uint32_t *line)
{
    const char *path = source ? cython_source_place(source, *line, line) : NULL;
    *line = path ? *line : 0;
    return path ? keep(symbolizer, path) : NULL;
}

/* Turns C lines into Cython's. `function` is NULL without debug information. */
static void set_cython_place(Symbolizer *symbolizer, ModuleIndex *index, const DebugFunction *function,
                             SourceFrame *frame)
{
    if (is_cython_file(frame->file)) /* by #line directives */
        return;
    CythonSource *source = NULL;
    if (function && function->name && frame->function_file)
        source = module_index_cython_source(index, frame->function_file, keep(symbolizer, function->name),
                                            frame->first_line);
    else if (!module_index_debug_info(index))
        index->cython_lines = CYTHON_LINES_NO_DEBUG_INFO;
    frame->file = cython_place(symbolizer, frame->file == frame->function_file ? source : NULL, &frame->line);
    frame->function_file = cython_place(symbolizer, source, &frame->first_line);
}

static SourceFrame frame_without_symbol(Symbolizer *symbolizer, const ModuleIndex *index,
                                        const Symbol *symbol)
{
    const char *name = keep_and_free(
        symbolizer, xasprintf("%s+0x%" PRIx64, text_base_name(module_path(index->module)), symbol->start));
    return (SourceFrame){.name = name, .raw_name = name};
}

static bool find_stub(Symbolizer *symbolizer, ModuleIndex *index, uint64_t address, SourceFrame *frame)
{
    Callee callee = imports_stub_holding(&index->imports, address);
    Symbol local = callee.address ? symbol_table_find(&index->symbols, callee.address) : (Symbol){0};
    const char *name = local.name && local.start == callee.address ? local.name : callee.import;
    if (!name)
        return false;
    *frame = frame_from_symbol(symbolizer, index, name, LANGUAGE_COUNT);
    frame->name = keep_and_free(symbolizer, xasprintf("%s@plt", frame->name));
    frame->raw_name = keep_and_free(symbolizer, xasprintf("%s@plt", frame->raw_name));
    return true;
}

static bool is_signal_return(const ElfFile *file, uint64_t address)
{
    Cursor bytes = elf_file_at(file, address);
    Code code = {bytes.next, address, address + bytes.left, file->word_size};
    FrameRule rule;
    return code.start < code.end && arch_signal_rule(&code, address, &rule);
}

static void find_inline_chain(ModuleIndex *index, uint64_t address, CodeOwner owner, DebugChain *chain)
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

/* Puts together what a module's symbols, DWARF and generated sources say about one address. */
static const Location *locate(Symbolizer *symbolizer, ModuleIndex *index, uint64_t file_address,
                              bool is_return)
{
    const ElfFile *file = module_file(index->module);
    uint64_t address = file_address - is_return; /* a call may be its function's last instruction */
    Symbol symbol = symbol_table_find(&index->symbols, address);
    CodeOwner owner = code_owners_find(&index->owners, &symbol);
    DebugChain chain;
    find_inline_chain(index, address, owner, &chain);

    size_t count = chain.count ? chain.count : 1;
    Location *location =
        arena_allocate(&symbolizer->locations, sizeof *location + count * sizeof(SourceFrame));
    *location = (Location){.owner = owner,
                           .has_symbol = true,
                           .is_entry_point = file->entry && address - file->entry < ENTRY_CODE_SIZE,
                           .is_signal_return = is_signal_return(file, address),
                           .count = count};
    SourceFrame *real = &location->frames[count - 1];
    if (symbol.name) {
        *real = frame_from_symbol(symbolizer, index, symbol.name, chain.language);
    } else if (chain.count && (chain.functions[0].name || chain.functions[0].linker_name)) {
        *real = frame_from_dwarf(symbolizer, index, chain.functions, chain.language);
    } else if (!find_stub(symbolizer, index, address, real)) {
        if (symbol.end - symbol.start == 1)
            symbol.start = module_index_guess_start(index, address);
        *real = frame_without_symbol(symbolizer, index, &symbol);
        const char *python_name = module_index_python_name(index, symbol.start);
        real->name = python_name ? keep(symbolizer, python_name) : real->name;
        location->has_symbol = python_name;
    }
    if (symbol.name && chain.language == LANGUAGE_FORTRAN)
        refine_fortran_name(symbolizer, chain.functions, real);

    for (size_t i = 0; i < count; i++) {
        const DebugFunction *function = chain.count ? &chain.functions[i] : NULL;
        SourceFrame *frame = real - i;
        if (i)
            *frame = frame_from_dwarf(symbolizer, index, function, chain.language);
        if (function && index->options->wants_lines)
            set_place(symbolizer, function, frame);
        if (frame->language == LANGUAGE_CYTHON && index->options->wants_lines)
            set_cython_place(symbolizer, index, function, frame);
    }
    return location;
}

const Location *symbolizer_locate(Symbolizer *symbolizer, const Module *module, uint64_t file_address,
                                  bool is_return)
{
    CacheKey key = {module, NULL, file_address, is_return};
    uint32_t id = interner_add(&symbolizer->keys, &key, sizeof key);
    if (id == symbolizer->results.count)
        VECTOR_PUSH(&symbolizer->results,
                    locate(symbolizer, symbolizer_index(symbolizer, module), file_address, is_return));
    return symbolizer->results.items[id];
}

/* Headers send calls to checked or standard-conforming twins: printf becomes __printf_chk. */
static const char *name_as_written(Symbolizer *symbolizer, ModuleIndex *library, const char *name)
{
    static const char *const twins[][2] = {{"__", "_chk"}, {"__", "_finite"}, {"__", "_time64"}, {"__", "64"},
                                           {"__", "_2"},   {"__isoc99_", ""}, {"__isoc23_", ""}};
    for (size_t i = 0; i < COUNT_OF(twins); i++) {
        size_t prefix = strlen(twins[i][0]), extra = prefix + strlen(twins[i][1]);
        if (strlen(name) <= extra || !text_starts_with(name, twins[i][0]) ||
            !text_ends_with(name, twins[i][1]))
            continue;
        const char *plain = keep_part(symbolizer, name + prefix, strlen(name) - extra);
        if (module_index_exports(library, plain))
            return plain;
    }
    return name;
}

static const char *find_callee(Symbolizer *symbolizer, ModuleIndex *caller, uint64_t return_address,
                               ModuleIndex *library)
{
    Callee callee = imports_called_before(&caller->imports, return_address);
    const char *name = callee.import;
    if (callee.address && caller == library) { /* in a static program */
        Symbol function = symbol_table_find(&caller->symbols, callee.address);
        if (function.start == callee.address &&
            code_owners_find(&caller->owners, &function) == OWNER_C_LIBRARY)
            name = function.name;
    } else if (name && !module_index_exports(library, name)) {
        name = NULL; /* another library's function ended by jumping into this one */
    }
    return name ? name_as_written(symbolizer, library, keep(symbolizer, name)) : NULL;
}

const char *symbolizer_called_in(Symbolizer *symbolizer, const Module *caller, uint64_t return_address,
                                 const Module *library)
{
    CacheKey key = {caller, library, return_address, true};
    uint32_t id = interner_add(&symbolizer->keys, &key, sizeof key);
    if (id == symbolizer->results.count)
        VECTOR_PUSH(&symbolizer->results, find_callee(symbolizer, symbolizer_index(symbolizer, caller),
                                                      return_address, symbolizer_index(symbolizer, library)));
    return symbolizer->results.items[id];
}

const char *symbolizer_public_name(Symbolizer *symbolizer, const Module *library, const char *name)
{
    ModuleIndex *index = symbolizer_index(symbolizer, library);
    if (module_index_exports(index, name)) {
        name = name_as_written(symbolizer, index, name);
        if (*name != '_')
            return name;
    }
    for (const char *const *suffix = arch_variant_suffixes(); text_starts_with(name, "__") && *suffix;
         suffix++) {
        const char *variant = strstr(name + 2, *suffix);
        const char *plain = variant ? keep_part(symbolizer, name + 2, (size_t)(variant - name - 2)) : "";
        if (module_index_exports(index, plain))
            return plain;
    }
    return NULL;
}

size_t symbolizer_cache_size(const Symbolizer *symbolizer)
{
    return interner_memory(&symbolizer->keys) + interner_memory(&symbolizer->strings) +
           symbolizer->locations.total_size + interner_memory(&symbolizer->cleaned) +
           symbolizer->clean_frames.capacity * sizeof(SourceFrame);
}

void symbolizer_forget(Symbolizer *symbolizer)
{
    interner_deinit(&symbolizer->keys);
    VECTOR_FREE(&symbolizer->results);
    interner_deinit(&symbolizer->strings);
    arena_deinit(&symbolizer->locations);
    interner_deinit(&symbolizer->cleaned);
    VECTOR_FREE(&symbolizer->clean_frames);
}

const ModuleIndex *symbolizer_find_module(const Symbolizer *symbolizer, const Module *module)
{
    const uint64_t *number = map_find(&symbolizer->module_numbers, (uintptr_t)module);
    return number ? symbolizer->modules.items[*number - 1] : NULL;
}

void symbolizer_forget_module(Symbolizer *symbolizer, const Module *module)
{
    symbolizer_forget(symbolizer);
    const uint64_t *found = map_find(&symbolizer->module_numbers, (uintptr_t)module);
    if (!found)
        return;
    uint64_t number = *found;
    ModuleIndex **place = &symbolizer->modules.items[number - 1], *index = *place;
    *place = symbolizer->modules.items[--symbolizer->modules.count];
    *map_insert(&symbolizer->module_numbers, (uintptr_t)(*place)->module) = number;
    map_remove(&symbolizer->module_numbers, (uintptr_t)module);
    module_index_destroy(index);
}

const ModuleIndex *symbolizer_module(const Symbolizer *symbolizer, size_t number)
{
    return number < symbolizer->modules.count ? symbolizer->modules.items[number] : NULL;
}

const char *symbolizer_problem(const Symbolizer *symbolizer)
{
    return symbolizer->problem;
}
