#include "cli/destinations.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/file_names.h"
#include "cli/messages.h"

static bool is_saved_profile(const Format *format)
{
    return format == format_named("pprof");
}

static void add(Destinations *destinations, const char *pattern, const Format *format)
{
    bool is_standard = !pattern || !strcmp(pattern, "-") || !strcmp(pattern, "/dev/stdout");
    VECTOR_PUSH(&destinations->all, (Destination){.pattern = is_standard ? NULL : pattern, .format = format});
}

/* A file's name decides, unless it is *.txt, or --format names an export and this is the only output. With
 * --blame a saved profile is never overruled, since no export can be taken apart again. */
static const Format *format_of_file(const Options *options, const char *path, const Format *fallback)
{
    const Format *implied = format_for_path(path);
    bool overruled = options->format && options->format->for_programs && options->outputs.count == 1 &&
                     !(options->selection.blame && implied && is_saved_profile(implied));
    return implied && implied->for_programs && !overruled ? implied : fallback;
}

static bool is_narrowed(const Selection *selection)
{
    return selection->states || selection->no_idle || selection->gil || selection->thread ||
           selection->module || selection->focus || selection->ignore || selection->depth;
}

static bool check_plan(const Destinations *destinations, const Options *options, Error *error)
{
    bool compares = false, selects = false, dumps = false;
    VECTOR_FOR_EACH (destination, &destinations->all) {
        compares |= destination->format->compares;
        dumps |= destination->format == format_named("dump");
        selects |= !is_saved_profile(destination->format);
        if (!destination->pattern && destination->format->binary && isatty(STDOUT_FILENO)) {
            error_set(error, "cannot write %s to a terminal: it is binary", destination->format->name);
            return error_advise(error, "Name a file with -o.");
        }
        if (!destination->pattern && destination->format->for_programs && options->interval)
            return error_set(error, "--interval cannot repeat %s on standard output: name a file with -o",
                             destination->format->name);
    }
    if (options->diff && !compares)
        return error_set(error, "--diff: the %s format cannot show a comparison",
                         destinations->all.items[0].format->name);
    if (options->group && !dumps)
        return error_set(error, "--group is for the dump, and cannot be used with the %s format",
                         destinations->all.items[0].format->name);
    if (options->recording.locals && !dumps)
        return error_set(error, "--locals is for the dump, and cannot be used with the %s format",
                         destinations->all.items[0].format->name);
    if (!selects && is_narrowed(&options->selection))
        message_remark("a saved profile keeps every sample and frame; select when you --load it");
    return true;
}

static const Format *default_format(const Options *options)
{
    if (options->counted.count && !options->group)
        return format_named("calls");
    return format_named(
        options->recording.max_ticks == 1 || options->group || options->loads_only_cores ? "dump" : "stacks");
}

/* Every file gets pieces, and standard output the closing report. */
static void plan_pieces(Destinations *destinations)
{
    bool has_file = false;
    VECTOR_FOR_EACH (destination, &destinations->all)
        has_file |= destination->takes_pieces = destination->pattern;
    if (!has_file)
        VECTOR_PUSH(&destinations->all, (Destination){.pattern = "pmp.%p.%n.pprof",
                                                      .format = format_named("pprof"),
                                                      .takes_pieces = true});
}

bool destinations_plan(Destinations *destinations, const Options *options, bool with_view, Error *error)
{
    *destinations = (Destinations){
        .report = {.selection = options->selection,
                   .top = options->top,
                   .group = options->group,
                   .sources = {.dirs = options->source_dirs.items, .dir_count = options->source_dirs.count}}};
    VECTOR_FOR_EACH (pid, &options->pids)
        source_search_add_root(&destinations->report.sources, *pid);
    const Format *format = options->format ? options->format : default_format(options);
    bool format_placed = false;
    VECTOR_FOR_EACH (path, &options->outputs) {
        add(destinations, *path, format_of_file(options, *path, format));
        format_placed |= destinations->all.items[destinations->all.count - 1].format == format;
    }
    if (!format_placed && (options->format || options->group || !options->outputs.count || with_view))
        add(destinations, NULL, format);
    if (options->recording.saves_pieces)
        plan_pieces(destinations);
    return check_plan(destinations, options, error);
}

void destinations_deinit(Destinations *destinations)
{
    VECTOR_FOR_EACH (destination, &destinations->all) {
        output_close(destination->output);
        free(destination->path);
    }
    VECTOR_FREE(&destinations->all);
    source_search_deinit(&destinations->report.sources);
}

/* Finds out now, and not at the first incident. */
static bool check_piece(const Destination *destination, pid_t pid, Error *error)
{
    char *path = file_name_expand(destination->pattern, (NameValues){pid, 1, clock_read(CLOCK_REALTIME)});
    struct stat status;
    bool is_file = stat(path, &status) || S_ISREG(status.st_mode);
    Output *output = is_file ? output_open(path, destination->format, error) : NULL;
    if (!is_file)
        error_set(error, "cannot write %s: --trigger and --rotate make regular files", path);
    free(path);
    output_close(output);
    return output;
}

bool destinations_open(Destinations *destinations, pid_t pid, Error *error)
{
    destinations->pid = pid;
    VECTOR_FOR_EACH (destination, &destinations->all) {
        if (destination->takes_pieces && !check_piece(destination, pid, error))
            return false;
        if (destination->takes_pieces)
            continue;
        char *path =
            destination->pattern ? file_name_expand(destination->pattern, (NameValues){.pid = pid}) : NULL;
        if (destination->output && (!path || !strcmp(path, destination->path))) {
            free(path);
            continue;
        }
        output_close(destination->output);
        free(destination->path);
        destination->path = path;
        destination->output = output_open(path, destination->format, error);
        if (!destination->output)
            return false;
    }
    return true;
}

static bool is_due(const Destination *destination, WriteOccasion occasion)
{
    if (destination->closed || !destination->output)
        return false;
    bool replaceable = output_is_replaceable(destination->output);
    switch (occasion) {
    case WRITE_CHECKPOINT:
        return replaceable && is_saved_profile(destination->format);
    case WRITE_INTERIM:
        return replaceable || !destination->format->for_programs;
    case WRITE_FILES:
        return destination->pattern != NULL;
    case WRITE_STANDARD_OUTPUT:
        return destination->pattern == NULL;
    }
    return false;
}

/* Exports have no place for the notes that a text report ends with, so those go to standard error. So do a
 * recording's warnings when the report goes to a file or a pipe, which nobody may read. */
static void print_notes(const Destinations *destinations, const Profile *profile, bool recorded)
{
    bool for_people = false, delivered = false, on_standard_error = false;
    VECTOR_FOR_EACH (destination, &destinations->all) {
        if (destination->format->for_programs)
            continue;
        for_people = true;
        if (destination->output && !destination->closed && !destination->failed) {
            delivered = true;
            on_standard_error |= output_shares(destination->output, STDERR_FILENO);
        }
    }
    bool remarks = recorded && !for_people && !destinations_all_closed(destinations);
    bool warnings = recorded ? !on_standard_error : !delivered;
    VECTOR_FOR_EACH (note, &profile->notes)
        if (note_is_warning(note) ? warnings : remarks)
            message_remark("%s", profile_string(profile, note->text));
}

static void write_one(const Destinations *destinations, Destination *destination, WriteOccasion occasion,
                      Recorder *recorder)
{
    Error error;
    Report report = destinations->report;
    if (!destination->format->compares)
        report.baseline = NULL;
    if (recorder)
        report.profile = recorder_lock(recorder);
    /* The load that a repeated report shows is a difference of two totals. */
    bool is_load = occasion == WRITE_INTERIM && destination->format->write_interim &&
                   !output_is_replaceable(destination->output);
    Profile *excerpt = NULL;
    bool has_range = is_load || report_narrow(&report, &excerpt, &error);
    if (excerpt && is_saved_profile(destination->format))
        profile_move_start(excerpt, timeline_extent(&excerpt->timeline).start);
    bool rendered =
        has_range && output_render(destination->output, &report,
                                   occasion == WRITE_INTERIM ? &destination->progress : NULL, &error);
    profile_destroy(excerpt);
    if (recorder)
        recorder_unlock(recorder);
    if (!has_range && occasion < WRITE_FILES) /* it may be yet to come */
        return;
    Delivery delivery = rendered ? output_deliver(destination->output, &error) : DELIVERY_FAILED;
    if (delivery == DELIVERY_FAILED && (!destination->failed || occasion >= WRITE_FILES))
        message_error(&error);
    destination->failed = delivery == DELIVERY_FAILED;
    /* A stream that has lost a part is past saving; a file can be written whole next time. */
    destination->closed = delivery == DELIVERY_PIPE_CLOSED ||
                          (destination->failed && !output_is_replaceable(destination->output));
    if (delivery == DELIVERED && occasion == WRITE_FILES && isatty(STDERR_FILENO))
        message_remark("wrote %s (%s)", destination->path, destination->format->name);
}

void destinations_write(Destinations *destinations, WriteOccasion occasion, Recorder *recorder)
{
    VECTOR_FOR_EACH (destination, &destinations->all)
        if (is_due(destination, occasion))
            write_one(destinations, destination, occasion, recorder);
    if (occasion != WRITE_STANDARD_OUTPUT)
        return;
    print_notes(destinations, recorder ? recorder_lock(recorder) : destinations->report.profile, recorder);
    if (recorder)
        recorder_unlock(recorder);
}

bool destinations_filter_only_exports(const Destinations *destinations)
{
    bool selects = false;
    VECTOR_FOR_EACH (destination, &destinations->all) {
        if (!destination->format->for_programs)
            return false;
        selects |= !is_saved_profile(destination->format);
    }
    return selects && (is_narrowed(&destinations->report.selection) || destinations->report.selection.tasks);
}

bool destinations_show_lines(const Destinations *destinations)
{
    VECTOR_FOR_EACH (destination, &destinations->all)
        if (destination->format->shows_lines)
            return true;
    return destinations->report.selection.lines;
}

bool destinations_all_closed(const Destinations *destinations)
{
    VECTOR_FOR_EACH (destination, &destinations->all)
        if (!destination->closed)
            return false;
    return true;
}

bool destinations_failed(const Destinations *destinations)
{
    VECTOR_FOR_EACH (destination, &destinations->all)
        if (destination->failed)
            return true;
    return false;
}
