#include "symbols/module_index.h"

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/dwarf_view.h"
#include "symbols/go_table.h"

enum { MAX_CYTHON_SOURCES = 256, MAX_EXPORTS = 1 << 16, MAX_EXPORT_LENGTH = 128 };

/* libdw resolves references to a DWARF 5 supplementary file in the wrong file, which would give wrong names.
 */
static bool has_dwarf(const ElfFile *file)
{
    return file && dwarf_view_can_show(file, ".debug_info") && !elf_file_section(file, ".debug_sup");
}

static ElfFile *find_debug_file(const Module *module, const IndexOptions *options)
{
    const ElfFile *own = module_file(module);
    if (has_dwarf(own) && elf_symbols_full(own).count)
        return NULL;
    ElfFile *file = debug_file_open(module, options->search);
    return file || !options->debuginfod ? file : debuginfod_fetch(options->debuginfod, own->build_id);
}

static NameContext survey_names(const ModuleIndex *index)
{
    const ElfFile *file = module_file(index->module);
    NameContext context = {.symbols = &index->symbols,
                           .constants = elf_file_contents(file, elf_file_section(file, ".rodata")),
                           .is_go = go_table_is_go_program(file)};
    if (index->owners.whole == OWNER_C_LIBRARY)
        return context;
    VECTOR_FOR_EACH (function, &index->symbols.sized) {
        const char *name = symbol_range_name(function);
        if (text_starts_with(name, "_ZL")) /* a static function in C++ */
            name += strlen("_ZL") + strspn(name + strlen("_ZL"), "0123456789");
        context.is_cython |= text_starts_with(name, "__pyx_");
        context.is_f2py |= text_starts_with(name, "f2py_rout_");
    }
    return context;
}

ModuleIndex *module_index_create(const Module *module, const IndexOptions *options)
{
    ModuleIndex *index = xmalloc(sizeof *index);
    *index = (ModuleIndex){.module = module,
                           .options = options,
                           .debug_file = find_debug_file(module, options),
                           .imports.file = module_file(module)};
    if (!index->debug_file)
        index->embedded_file = debug_file_open_embedded(module);
    symbol_table_init(&index->symbols, module_file(module),
                      index->debug_file ? index->debug_file : index->embedded_file);
    index->owners = code_owners_survey(module, &index->symbols);
    index->context = survey_names(index);
    return index;
}

void module_index_destroy(ModuleIndex *index)
{
    VECTOR_FOR_EACH (source, &index->cython_sources)
        cython_source_close(*source);
    VECTOR_FREE(&index->cython_sources);
    interner_deinit(&index->cython_paths);
    interner_deinit(&index->exports);
    debug_info_close(index->debug_info);
    imports_deinit(&index->imports);
    python_methods_deinit(&index->methods);
    function_starts_deinit(&index->starts);
    symbol_table_deinit(&index->symbols);
    elf_file_destroy(index->shared_file);
    elf_file_destroy(index->embedded_file);
    elf_file_destroy(index->debug_file);
    free(index);
}

DebugInfo *module_index_debug_info(ModuleIndex *index)
{
    if (index->tried_debug_info)
        return index->debug_info;
    index->tried_debug_info = true;
    const ElfFile *file = has_dwarf(index->debug_file) ? index->debug_file : module_file(index->module);
    if (!has_dwarf(file))
        return NULL;
    index->shared_file = debug_file_open_shared(index->module, file, index->options->search);
    if (!index->shared_file && index->options->debuginfod)
        index->shared_file = debuginfod_fetch(index->options->debuginfod, debug_file_shared_id(file));
    index->debug_info = debug_info_open(file, index->shared_file, index->options->wants_lines);
    return index->debug_info;
}

static void load_exports(ModuleIndex *index)
{
    const ElfFile *file = module_file(index->module);
    ElfSymbols symbols = index->owners.c_library_end ? elf_symbols_full(file) : elf_symbols_dynamic(file);
    interner_add_string(&index->exports, "");
    for (size_t i = 0; i < symbols.count && index->exports.entries.count < MAX_EXPORTS; i++) {
        ElfSymbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.section != SHN_UNDEF && symbol.binding != STB_LOCAL)
            interner_add(&index->exports, symbol.name, strnlen(symbol.name, MAX_EXPORT_LENGTH));
    }
}

static bool is_for_python(const ModuleIndex *index)
{
    ElfSymbols symbols = elf_symbols_dynamic(module_file(index->module));
    for (size_t i = 0; i < symbols.count && !index->owners.embeds_interpreter; i++)
        if (text_starts_with(elf_symbols_get(&symbols, i).name, "PyInit_"))
            return true;
    return index->owners.embeds_interpreter;
}

const char *module_index_python_name(ModuleIndex *index, uint64_t function_start)
{
    if (!index->tried_methods && is_for_python(index))
        python_methods_read(&index->methods, module_file(index->module));
    index->tried_methods = true;
    return python_methods_find(&index->methods, function_start);
}

/* A named function just before it ends the search, as an unwind table's does. */
uint64_t module_index_guess_start(ModuleIndex *index, uint64_t file_address)
{
    Range gap = function_bounds_gap(&index->symbols.bounds, file_address);
    uint64_t start = function_starts_find(&index->starts, module_file(index->module), gap, file_address);
    size_t rank = range_table_rank(&index->symbols.sized, file_address);
    uint64_t named_end = rank ? index->symbols.sized.items[rank - 1].end : 0;
    return named_end > start && named_end <= file_address ? named_end : start;
}

bool module_index_exports(ModuleIndex *index, const char *name)
{
    if (!index->exports.entries.count)
        load_exports(index);
    uint32_t id = 0;
    return interner_find(&index->exports, name, strlen(name), &id) && id;
}

CythonSource *module_index_cython_source(ModuleIndex *index, const char *path, const char *function,
                                         uint32_t c_line)
{
    uint32_t id = 0;
    if (!interner_find(&index->cython_paths, path, strlen(path), &id)) {
        if (index->cython_sources.count == MAX_CYTHON_SOURCES)
            return NULL;
        id = interner_add(&index->cython_paths, path, strlen(path));
        VECTOR_PUSH(&index->cython_sources, cython_source_open(path, index->module, index->options->search));
    }
    CythonSource *source = index->cython_sources.items[id];
    if (source && cython_source_defines(source, function, c_line))
        return source;
    index->cython_lines = source ? CYTHON_LINES_STALE_SOURCE : CYTHON_LINES_NO_SOURCE;
    index->cython_path = interner_bytes(&index->cython_paths, id);
    return NULL;
}
