#include "naming/namer.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "naming/jit_names.h"
#include "naming/missing_names.h"
#include "naming/named_frame.h"
#include "naming/object_names.h"
#include "symbols/kernel_symbols.h"

/* A full cache starts again. */
enum { TRACE_CACHE_SIZE = 2 << 20, NAME_CACHE_SIZE = 32 << 20 };

/* Notes take a pass over the whole profile, which may have this share of the time. */
enum { NOTES_TIME_SHARE = 500 };

enum { NATIVE_READINGS = READING_MIXED | READING_NATIVE | READING_RAW };

struct Namer {
    Profile *profile;
    pthread_mutex_t *profile_lock;
    Symbolizer *symbolizer;
    JitNames jit;
    KernelSymbols kernel;
    bool has_read_kernel;
    ObjectNames objects;
    NamerNotes notes;
    int64_t notes_due;

    Interner traces;
    VECTOR(StackId) stack_ids; /* by trace */
    Interner strings;          /* of kernel and JIT frames */
    Interner frames;           /* each a FrameKey */
    VECTOR(FrameId) frame_ids; /* by key */
    Map name_kinds;            /* for fold_interpreter */

    NamedStack stack;
    VECTOR(FrameId) stack_frames;
};

/* Strings count by their address, which stays theirs until the caches are emptied. */
typedef struct {
    const char *name, *raw_name, *module, *function_file, *file;
    uint32_t first_line, line, language;
    uint16_t readings, inlined;
} FrameKey;

Namer *namer_create(Profile *profile, pthread_mutex_t *profile_lock, const DebugSearch *search,
                    bool wants_lines)
{
    Namer *namer = xmalloc(sizeof *namer);
    *namer = (Namer){.profile = profile,
                     .profile_lock = profile_lock,
                     .symbolizer = symbolizer_create(search, wants_lines)};
    return namer;
}

static void forget_traces(Namer *namer)
{
    interner_deinit(&namer->traces);
    VECTOR_FREE(&namer->stack_ids);
}

static void forget_names(Namer *namer)
{
    symbolizer_forget(namer->symbolizer);
    interner_deinit(&namer->strings);
    map_deinit(&namer->name_kinds);
    interner_deinit(&namer->frames);
    VECTOR_FREE(&namer->frame_ids);
}

void namer_destroy(Namer *namer)
{
    if (!namer)
        return;
    forget_traces(namer);
    forget_names(namer);
    symbolizer_destroy(namer->symbolizer);
    object_names_deinit(&namer->objects);
    jit_names_deinit(&namer->jit);
    kernel_symbols_deinit(&namer->kernel);
    namer_notes_deinit(&namer->notes);
    VECTOR_FREE(&namer->stack);
    VECTOR_FREE(&namer->stack_frames);
    free(namer);
}

void namer_forget_profile(Namer *namer)
{
    forget_traces(namer);
    interner_deinit(&namer->frames);
    VECTOR_FREE(&namer->frame_ids);
    object_names_deinit(&namer->objects);
    namer->objects.addresses_shown = 0;
    namer_notes_forget_profile(&namer->notes, namer->profile);
}

void namer_add_jit_source(Namer *namer, uint64_t jit_source, PerfMapWriter writer)
{
    jit_names_add(&namer->jit, jit_source, writer);
}

void namer_forget_jit_source(Namer *namer, uint64_t jit_source)
{
    jit_names_forget(&namer->jit, jit_source);
}

void namer_release_module(Namer *namer, Module *module)
{
    const ModuleIndex *index = symbolizer_find_module(namer->symbolizer, module);
    if (index) {
        namer_notes_add_module(&namer->notes, index);
        /* Both caches know it by addresses that the next module may get. */
        forget_traces(namer);
        forget_names(namer);
        object_names_deinit(&namer->objects);
        symbolizer_forget_module(namer->symbolizer, module);
    }
    module_destroy(module);
}

static void add_native_frames(Namer *namer, const TraceFrame *origin)
{
    const Location *location =
        symbolizer_locate(namer->symbolizer, origin->module, origin->address, origin->is_return);
    for (size_t i = 0; i < location->count; i++) {
        const SourceFrame *source = &location->frames[i];
        bool inlined = i + 1 < location->count;
        VECTOR_PUSH(&namer->stack,
                    (NamedFrame){
                        .origin = origin,
                        .name = source->name,
                        .raw_name = source->raw_name,
                        .module = module_path(origin->module),
                        .function_file = source->function_file,
                        .file = source->file,
                        .first_line = source->first_line,
                        .line = source->line,
                        .language = source->language,
                        .role = source->role,
                        .readings = source->language == LANGUAGE_CYTHON ? READING_ALL : NATIVE_READINGS,
                        .inlined = inlined,
                        .has_symbol = inlined || location->has_symbol,
                        .is_entry_point = location->is_entry_point,
                        .is_signal_return = location->is_signal_return && !inlined,
                        .in_c_library = location->owner == OWNER_C_LIBRARY,
                        .in_interpreter = location->owner == OWNER_INTERPRETER,
                    });
    }
}

static const char *find_kernel_name(Namer *namer, const TraceFrame *origin)
{
    FILE *list = namer->has_read_kernel ? NULL : fopen("/proc/kallsyms", "re");
    namer->has_read_kernel = true;
    if (list) {
        kernel_symbols_read(&namer->kernel, list);
        fclose(list);
    }
    return kernel_symbols_find(&namer->kernel, origin->address - (origin->is_return != 0));
}

static const char *keep_kernel_name(Namer *namer, const char *name)
{
    char *marked = xasprintf("%s_[k]", name);
    const char *kept = interner_add_string(&namer->strings, marked);
    free(marked);
    return kept;
}

static NamedFrame kernel_frame(Namer *namer, const TraceFrame *origin)
{
    const char *symbol = origin->kernel_name ? origin->kernel_name : find_kernel_name(namer, origin);
    NamedFrame frame = {
        .name = "[unknown]_[k]", .module = "[kernel]", .language = LANGUAGE_KERNEL, .has_symbol = symbol};
    if (symbol) {
        CleanName name = clean_name(symbol, LANGUAGE_NATIVE, &(NameContext){0});
        frame.name = keep_kernel_name(namer, name.text);
        frame.raw_name = keep_kernel_name(namer, symbol);
        free(name.text);
    }
    return frame;
}

static NamedFrame runtime_frame(const TraceFrame *origin)
{
    return (NamedFrame){.name = origin->function->name,
                        .function_file = origin->function->file,
                        .file = origin->function->file,
                        .first_line = origin->function->first_line,
                        .line = (uint32_t)origin->address,
                        .language = origin->function->language,
                        .has_symbol = true};
}

static void add_frames(Namer *namer, const TraceFrame *origin)
{
    NamedFrame frame = {.name = "[truncated]", .language = LANGUAGE_MARKER, .has_symbol = true};
    unsigned readings = NATIVE_READINGS;
    switch (origin->kind) {
    case TRACE_NATIVE:
        add_native_frames(namer, origin);
        return;
    case TRACE_ANONYMOUS:
        frame = jit_names_find(&namer->jit, origin, &namer->strings);
        break;
    case TRACE_KERNEL:
        frame = kernel_frame(namer, origin);
        break;
    case TRACE_RUNTIME:
        frame = runtime_frame(origin);
        readings = READING_MIXED | READING_PYTHON | READING_RAW;
        break;
    case TRACE_LEFT_OUT:
    case TRACE_NOT_PAUSED:
        frame.name = origin->kind == TRACE_LEFT_OUT ? "[frames left out]" : "[not paused]";
        readings = READING_ALL;
        break;
    default:
        readings = READING_ALL;
    }
    frame.origin = origin;
    frame.readings = readings;
    VECTOR_PUSH(&namer->stack, frame);
}

static StringId store_string(Namer *namer, const char *text)
{
    return text ? profile_add_string(namer->profile, text) : 0;
}

static FrameId store_frame(Namer *namer, const NamedFrame *frame)
{
    FrameKey key = {
        frame->name,       frame->raw_name, frame->module,   frame->function_file,      frame->file,
        frame->first_line, frame->line,     frame->language, (uint16_t)frame->readings, frame->inlined};
    uint32_t id = interner_add(&namer->frames, &key, sizeof key);
    if (id < namer->frame_ids.count)
        return namer->frame_ids.items[id];

    Function function = {store_string(namer, frame->name),
                         store_string(namer, frame->raw_name),
                         store_string(namer, frame->module),
                         store_string(namer, frame->function_file),
                         frame->first_line,
                         frame->language};
    if (function.raw_name == function.name)
        function.raw_name = 0;
    Frame stored = {profile_add_function(namer->profile, &function), store_string(namer, frame->file),
                    frame->line, key.readings, key.inlined};
    unsigned traits = (frame->has_symbol ? 0 : TRAIT_UNNAMED) | (frame->in_c_library ? TRAIT_C_LIBRARY : 0) |
                      (frame->in_interpreter ? TRAIT_INTERPRETER : 0);
    if (traits)
        *map_insert(&namer->notes.traits, stored.function) = traits;
    VECTOR_PUSH(&namer->frame_ids, profile_add_frame(namer->profile, &stored));
    return namer->frame_ids.items[id];
}

static StackId name_afresh(Namer *namer, const TraceFrame *frames, size_t depth)
{
    if (symbolizer_cache_size(namer->symbolizer) + interner_memory(&namer->strings) +
            interner_memory(&namer->frames) >
        NAME_CACHE_SIZE)
        forget_names(namer);
    namer->stack.count = namer->stack_frames.count = 0;
    for (size_t i = 0; i < depth; i++)
        add_frames(namer, &frames[i]);
    fold_c_library(&namer->stack, namer->symbolizer);
    fold_glue(&namer->stack);
    fold_interpreter(&namer->stack, &namer->name_kinds);

    pthread_mutex_lock(namer->profile_lock);
    VECTOR_FOR_EACH (frame, &namer->stack)
        VECTOR_PUSH(&namer->stack_frames, store_frame(namer, frame));
    StackId id = profile_add_stack(namer->profile, namer->stack_frames.items, namer->stack_frames.count);
    pthread_mutex_unlock(namer->profile_lock);
    return id;
}

StackId namer_name(Namer *namer, const TraceFrame *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (frames[i].kind == TRACE_ANONYMOUS) /* its name can change */
            return name_afresh(namer, frames, depth);
    if (interner_memory(&namer->traces) > TRACE_CACHE_SIZE)
        forget_traces(namer);
    uint32_t id = interner_add(&namer->traces, frames, depth * sizeof *frames);
    if (id == namer->stack_ids.count)
        VECTOR_PUSH(&namer->stack_ids, name_afresh(namer, frames, depth));
    return namer->stack_ids.items[id];
}

StringId namer_name_object(Namer *namer, const TraceObject *object, StackId stack)
{
    char *symbol = object_names_find_symbol(&namer->objects, namer->symbolizer, object);
    pthread_mutex_lock(namer->profile_lock);
    StringId name = object_names_add(&namer->objects, namer->profile, object, symbol, stack);
    pthread_mutex_unlock(namer->profile_lock);
    free(symbol);
    return name;
}

void namer_add_notes(Namer *namer)
{
    pthread_mutex_lock(namer->profile_lock);
    namer_notes_update(&namer->notes, namer->profile, namer->symbolizer);
    pthread_mutex_unlock(namer->profile_lock);
}

void namer_refresh_notes(Namer *namer)
{
    int64_t now = clock_now();
    if (now < namer->notes_due)
        return;
    int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (namer->notes_due) /* the first few samples prove nothing */
        namer_add_notes(namer);
    namer->notes_due = now + SECOND + NOTES_TIME_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
}
