#include "formats/load/pprof_foreign.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/interner.h"
#include "base/text.h"
#include "formats/load/guess.h"
#include "formats/load/pprof_dropping.h"

typedef struct {
    StringId path;
    uint64_t bias; /* an address less this is an offset in the file */
} Mapping;

typedef struct {
    PprofReader *common;
    PprofFile *file;
    Profile *profile;
    Map mapping_ids, function_ids; /* to indexes */
    VECTOR(Mapping) mappings;
    VECTOR(Function) functions; /* without their modules, which only locations tell */
    Interner processes, threads;
    size_t value_index;
    double samples_per_value; /* 0 if the values are counts already */
    ThreadState state;        /* of samples that do not say */
} Reader;

/* 0 if it is no unit of time. */
static double seconds_in(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        double seconds;
    } units[] = {{"nanosecond", "ns", 1e-9},
                 {"microsecond", "us", 1e-6},
                 {"millisecond", "ms", 1e-3},
                 {"second", "s", 1}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_starts_with(unit, units[i].name) || !strcmp(unit, units[i].symbol))
            return units[i].seconds;
    return 0;
}

/* The plain count of samples if there is one; otherwise what pprof itself would show. */
static size_t choose_value(PprofFile *file)
{
    const Pprof__Profile *header = file->header;
    size_t chosen = header->n_sample_type - 1;
    StringId preferred = pprof_file_string(file, header->default_sample_type);
    for (size_t i = 0; i < header->n_sample_type; i++) {
        const char *type = pprof_file_text(file, header->sample_type[i]->type);
        if (!strcmp(type, "samples"))
            return i;
        if (preferred && type == profile_string(file->profile, preferred))
            chosen = i;
    }
    return chosen;
}

static double sampling_frequency(PprofFile *file)
{
    const Pprof__Profile *header = file->header;
    if (!header->period_type || header->period <= 0)
        return 0;
    double period = (double)header->period * seconds_in(pprof_file_text(file, header->period_type->unit));
    bool plausible = period >= 1 / PPROF_MAX_FREQUENCY && period <= 1 / PPROF_MIN_FREQUENCY;
    return plausible ? 1 / period : 0;
}

static void read_meaning(Reader *reader, StringId *measure)
{
    PprofFile *file = reader->file;
    RunFacts *run = &reader->profile->run;
    reader->value_index = choose_value(file);
    const Pprof__ValueType *value = file->header->sample_type[reader->value_index];
    const char *type = pprof_file_text(file, value->type), *unit = pprof_file_text(file, value->unit);
    const char *clock =
        file->header->period_type ? pprof_file_text(file, file->header->period_type->type) : "";
    char *note = NULL;
    if (!strcmp(type, "samples")) {
        run->frequency = sampling_frequency(file);
    } else if (seconds_in(unit) > 0) {
        clock = type;
        run->frequency = PPROF_MAX_FREQUENCY;
        reader->samples_per_value = seconds_in(unit) * run->frequency;
        note = xasprintf("each sample stands for a microsecond of %s", type);
    } else {
        clock = "";
        note = xasprintf("the figures are %s (%s), not samples of time", type, unit);
        *measure = profile_add_string(reader->profile, *type ? type : "an unnamed quantity");
    }
    if (note)
        profile_add_note(reader->profile, note);
    free(note);
    reader->state = STATE_UNKNOWN;
    if (!strcmp(clock, "cpu"))
        reader->state = STATE_RUNNING;
    else if (!strcmp(clock, "delay"))
        reader->state = STATE_WAITING;
}

static void define(Reader *reader, Map *ids, const char *what, uint64_t id, size_t index)
{
    if (map_find(ids, id))
        pprof_file_fail(reader->file, "two %ss have the id %" PRIu64, what, id);
    *map_insert(ids, id) = index;
}

static void read_mapping(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Mapping *mapping = message;
    define(reader, &reader->mapping_ids, "mapping", mapping->id, reader->mappings.count);
    VECTOR_PUSH(&reader->mappings, (Mapping){pprof_file_string(reader->file, mapping->filename),
                                             mapping->memory_start - mapping->file_offset});
}

/* Some tools, pmp among them, put the file in a Python function's name. Views add it again. */
static StringId without_file(Profile *profile, StringId name, const char *file)
{
    const char *text = profile_string(profile, name);
    char *suffix = xasprintf(" (%s)", text_base_name(file));
    if (text_ends_with(text, suffix)) {
        char *bare = xstrndup(text, strlen(text) - strlen(suffix));
        name = profile_add_string(profile, bare);
        free(bare);
    }
    free(suffix);
    return name;
}

static uint32_t line_number(int64_t line)
{
    return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

static void read_function(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Function *saved = message;
    StringId system_name = pprof_file_string(reader->file, saved->system_name);
    Function function = {
        .name = pprof_file_string(reader->file, saved->name),
        .file = pprof_file_string(reader->file, saved->filename),
        .first_line = line_number(saved->start_line),
    };
    if (!function.name)
        function.name = system_name;
    function.raw_name = system_name == function.name ? 0 : system_name;
    const char *file = profile_string(reader->profile, function.file);
    function.language = guess_language(profile_string(reader->profile, function.name), file);
    if (function.language == LANGUAGE_PYTHON)
        function.name = without_file(reader->profile, function.name, file);
    define(reader, &reader->function_ids, "function", saved->id, reader->functions.count);
    VECTOR_PUSH(&reader->functions, function);
}

static StringId name_by_address(Profile *profile, const Mapping *mapping, uint64_t address)
{
    char *text = mapping->path
                     ? xasprintf("%s+0x%" PRIx64, text_base_name(profile_string(profile, mapping->path)),
                                 address - mapping->bias)
                     : xasprintf("0x%" PRIx64, address);
    StringId name = profile_add_string(profile, text);
    free(text);
    return name;
}

static void read_location(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Location *location = message;
    const uint64_t *found = map_find(&reader->mapping_ids, location->mapping_id);
    Mapping mapping = found ? reader->mappings.items[*found] : (Mapping){0};
    size_t start = reader->common->location_frames.count;
    for (size_t i = 0; i < location->n_line || !i; i++) {
        const Pprof__Line *line = location->n_line ? location->line[i] : &(Pprof__Line)PPROF__LINE__INIT;
        found = map_find(&reader->function_ids, line->function_id);
        if (!found && line->function_id)
            pprof_file_fail(reader->file, "a location refers to function %" PRIu64 ", which the file lacks",
                            line->function_id);
        Function function = found ? reader->functions.items[*found] : (Function){0};
        if (!function.name)
            function.name = name_by_address(reader->profile, &mapping, location->address);
        if (function.language != LANGUAGE_PYTHON && function.language != LANGUAGE_MARKER)
            function.module = mapping.path;
        Frame frame = {
            .function = profile_add_function(reader->profile, &function),
            .file = function.file,
            .line = line_number(line->line),
            .readings = readings_of_language(function.language),
            .inlined = i + 1 < location->n_line,
        };
        VECTOR_PUSH(&reader->common->location_frames, profile_add_frame(reader->profile, &frame));
    }
    pprof_define_location(reader->common, location->id, start);
}

/* The interners number things as the profile does, which is empty at first. */
static ThreadId thread_of(Reader *reader, const SampleLabels *labels)
{
    Profile *profile = reader->profile;
    uint32_t process_key[] = {(uint32_t)labels->pid, labels->process};
    ProcessId process = interner_add(&reader->processes, process_key, sizeof process_key);
    if (process == profile->processes.count) {
        const char *program =
            profile_string(profile, reader->mappings.count ? reader->mappings.items->path : 0);
        profile_add_process(
            profile, labels->pid,
            labels->process ? profile_string(profile, labels->process) : text_base_name(program), "");
    }
    uint32_t thread_key[] = {process, (uint32_t)labels->tid, labels->thread};
    ThreadId thread = interner_add(&reader->threads, thread_key, sizeof thread_key);
    if (thread == profile->threads.count)
        profile_add_thread(profile, process, labels->tid, profile_string(profile, labels->thread));
    return thread;
}

static void read_sample(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Sample *sample = message;
    uint64_t count = pprof_sample_value(reader->common, sample, reader->value_index);
    if (reader->samples_per_value > 0)
        count = (uint64_t)fmin(round((double)count * reader->samples_per_value), 2.0 * INPUT_MAX_SAMPLES);
    if (!count)
        return;
    SampleLabels labels = pprof_sample_labels(reader->common, sample);
    SampleKey key = {
        .thread = thread_of(reader, &labels),
        .wait = labels.wait,
        .state = labels.state == STATE_UNKNOWN ? reader->state : labels.state,
        .gil = labels.gil,
        .object = labels.object,
        .cpu = labels.state == STATE_UNKNOWN ? CPU_HAD : labels.cpu, /* as in a CPU profile */
    };
    pprof_add_sample(reader->common, sample, key, count);
    reader->profile->threads.items[key.thread].latest = NO_ID; /* the order says nothing of time */
}

void pprof_read_foreign(PprofReader *common, StringId *measure)
{
    PprofFile *file = &common->file;
    Reader reader = {.common = common, .file = file, .profile = file->profile};
    if (!file->header->n_sample_type) {
        pprof_file_fail(file, "the file does not say what its samples measure");
        return;
    }
    file->profile->run.suspended = -1;
    read_meaning(&reader, measure);
    pprof_file_visit(file, "mapping", read_mapping, &reader);
    pprof_file_visit(file, "function", read_function, &reader);
    pprof_file_visit(file, "location", read_location, &reader);
    pprof_find_dropped(common);
    pprof_file_visit(file, "sample", read_sample, &reader);
    map_deinit(&reader.mapping_ids);
    map_deinit(&reader.function_ids);
    VECTOR_FREE(&reader.mappings);
    VECTOR_FREE(&reader.functions);
    interner_deinit(&reader.processes);
    interner_deinit(&reader.threads);
}
