/* Saving stacks. A pprof location is one machine frame with those inlined in it. Frames that the chosen
 * reading hides ride along in pmp's own field of the location, so that other tools never see them. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/common/words.h"
#include "formats/export/pprof_writer.h"

int64_t pprof_write_string(PprofWriter *writer, StringId id)
{
    if (!writer->strings[id])
        writer->strings[id] =
            1 + (uint32_t)pprof_sink_string(&writer->sink, profile_string(writer->profile, id));
    return writer->strings[id] - 1;
}

uint64_t pprof_write_symbol(PprofWriter *writer, FunctionId id)
{
    if (!writer->symbols[id]) {
        const Function *function = profile_function(writer->profile, id);
        Pprof__Symbol symbol = PPROF__SYMBOL__INIT;
        symbol.name = pprof_write_string(writer, function->name);
        symbol.raw_name = pprof_write_string(writer, function->raw_name);
        symbol.module = pprof_write_string(writer, function->module);
        symbol.file = pprof_write_string(writer, function->file);
        symbol.first_line = function->first_line;
        symbol.language = pprof_sink_string(&writer->sink, language_words[function->language]);
        PPROF_SINK_ADD(&writer->sink, symbol, &symbol);
        writer->symbols[id] = ++writer->symbol_count;
    }
    return writer->symbols[id] - 1;
}

static uint64_t write_frame(PprofWriter *writer, FrameId id)
{
    if (!writer->frames[id]) {
        const Frame *frame = profile_frame(writer->profile, id);
        Pprof__Frame saved = PPROF__FRAME__INIT;
        saved.symbol = pprof_write_symbol(writer, frame->function);
        saved.file = pprof_write_string(writer, frame->file);
        saved.line = frame->line;
        saved.readings = frame->readings;
        saved.inlined = frame->inlined;
        PPROF_SINK_ADD(&writer->sink, frame, &saved);
        writer->frames[id] = ++writer->frame_count;
    }
    return writer->frames[id] - 1;
}

uint64_t pprof_write_mapping(PprofWriter *writer, StringId path)
{
    uint64_t *id = map_insert(&writer->mappings, path);
    if (!*id) {
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = *id = writer->mappings.count;
        mapping.filename = pprof_write_string(writer, path);
        /* So that pprof does not look for the file to name its addresses. */
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        PPROF_SINK_ADD(&writer->sink, mapping, &mapping);
    }
    return *id;
}

static int64_t write_shown_name(PprofWriter *writer, const Function *function)
{
    StringId name = writer->selection->raw && function->raw_name ? function->raw_name : function->name;
    if (function->language != LANGUAGE_PYTHON || !function->file)
        return pprof_write_string(writer, name);
    char *label = xasprintf("%s (%s)", profile_string(writer->profile, name),
                            namesakes_short_path(&writer->namesakes, writer->profile, function));
    int64_t index = pprof_sink_string(&writer->sink, label);
    free(label);
    return index;
}

/* pprof's lines have no file of their own, so a function is written once for each file it has lines in. */
static uint64_t write_function(PprofWriter *writer, const Frame *frame)
{
    const Function *function = profile_function(writer->profile, frame->function);
    StringId file = frame->file ? frame->file : function->file;
    uint64_t *id = map_insert(&writer->functions, (uint64_t)frame->function << 32 | file);
    if (!*id) {
        Pprof__Function saved = PPROF__FUNCTION__INIT;
        saved.id = *id = writer->functions.count;
        saved.name = write_shown_name(writer, function);
        /* Where the two names are equal, pprof takes brackets for C++ and empties "<module> (a.py)". */
        int64_t raw_name = pprof_write_string(writer, function->raw_name);
        saved.system_name = raw_name == saved.name ? 0 : raw_name;
        saved.filename = pprof_write_string(writer, file);
        saved.start_line = file == function->file ? function->first_line : 0;
        PPROF_SINK_ADD(&writer->sink, function, &saved);
    }
    return *id;
}

/* Stands for a stack of which the reading shows nothing. */
static uint64_t write_placeholder(PprofWriter *writer)
{
    uint64_t *id = map_insert(&writer->functions, UINT64_MAX);
    if (!*id) {
        Pprof__Function saved = PPROF__FUNCTION__INIT;
        saved.id = *id = writer->functions.count;
        saved.name = pprof_sink_string(&writer->sink, selection_empty_label(writer->selection));
        PPROF_SINK_ADD(&writer->sink, function, &saved);
    }
    return *id;
}

static void write_location(PprofWriter *writer, uint64_t id, const FrameId *frames, size_t count,
                           bool for_others)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line *lines = xcalloc(count + 1, sizeof *lines);
    location.id = id;
    location.line = (Pprof__Line **)xcalloc(count + 1, sizeof(Pprof__Line *));
    location.frame = xcalloc(count + 1, sizeof *location.frame);
    StringId module = 0;
    for (size_t i = 0; i <= count; i++) {
        lines[i] = (Pprof__Line)PPROF__LINE__INIT;
        location.line[i] = &lines[i];
    }
    for (size_t i = 0; i < count; i++) {
        const Frame *frame = profile_frame(writer->profile, frames[i]);
        if (!for_others)
            location.frame[location.n_frame++] = write_frame(writer, frames[i]);
        if (selection_shows_frame(writer->selection, writer->profile, frame)) {
            lines[location.n_line].function_id = write_function(writer, frame);
            lines[location.n_line++].line = frame->line;
            module = profile_function(writer->profile, frame->function)->module;
        }
    }
    if (!location.n_line)
        lines[location.n_line++].function_id = write_placeholder(writer);
    if (module)
        location.mapping_id = pprof_write_mapping(writer, module);
    PPROF_SINK_ADD(&writer->sink, location, &location);
    free(lines);
    free((void *)location.line);
    free(location.frame);
}

static void push_location(PprofWriter *writer, const FrameId *frames, size_t count, bool for_others)
{
    bool is_lone = count == 1 && !for_others;
    uint32_t id = is_lone ? writer->lone_locations[frames[0]] : 0;
    if (!id) {
        size_t known = writer->runs.entries.count;
        writer->run.count = 0;
        VECTOR_PUSH(&writer->run, for_others);
        for (size_t i = 0; i < count; i++)
            VECTOR_PUSH(&writer->run, frames[i]);
        id = 1 + interner_add(&writer->runs, writer->run.items, writer->run.count * sizeof *frames);
        if (id > known)
            write_location(writer, id, frames, count, for_others);
        if (is_lone)
            writer->lone_locations[frames[0]] = id;
    }
    VECTOR_PUSH(&writer->stack, id);
}

void pprof_write_stack(PprofWriter *writer, StackId id, bool for_others)
{
    size_t depth = 0, start = 0;
    const FrameId *frames = profile_stack(writer->profile, id, &depth);
    bool shows_any = false, ended = false; /* of the location that begins at `start` */
    for (size_t i = 0; i < depth; i++) {
        const Frame *frame = profile_frame(writer->profile, frames[i]);
        if (selection_shows_frame(writer->selection, writer->profile, frame)) {
            if (ended) {
                push_location(writer, frames + start, i - start, for_others);
                start = i;
            }
            shows_any = true;
            ended = false;
        }
        ended |= shows_any && !frame->inlined;
    }
    push_location(writer, frames + start, depth - start, for_others);
}
