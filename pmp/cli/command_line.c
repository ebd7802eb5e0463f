#include "cli/command_line.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/option_table.h"
#include "cli/process_names.h"
#include "cli/values.h"
#include "core/unpack.h"
#include "formats/load/load.h"
#include "stall/watch.h"

#define DEFAULT_KEEP (30 * SECOND)
enum { DEFAULT_FREQUENCY = 100, DEFAULT_TOP = 20, OPERAND = 1, FIRST_LONG_CODE = 256 };

typedef struct {
    char letters[3 * MOST_OPTIONS];
    struct option names[2 * MOST_OPTIONS];
} GetoptTables;

/* Scripts may use these abbreviations, which were unique until later options began alike. */
static const struct {
    const char *start, *name;
} abbreviations[] = {{"b", "by"},          {"g", "gil"},          {"k", "kernel"},        {"ke", "kernel"},
                     {"n", "no-children"}, {"no", "no-children"}, {"no-", "no-children"}, {"r", "raw"},
                     {"p", "paused"},      {"lo", "load"},        {"o", "output"},        {"ch", "children"}};

static void add_abbreviations(GetoptTables *tables)
{
    struct option *next = &tables->names[option_count];
    for (size_t i = 0; i < COUNT_OF(abbreviations); i++)
        for (size_t j = 0; j < option_count; j++)
            if (!strcmp(tables->names[j].name, abbreviations[i].name)) {
                *next = tables->names[j];
                next++->name = abbreviations[i].start;
            }
}

static void build_getopt_tables(GetoptTables *tables)
{
    /* "-" keeps operands in order, so that what follows "--" is known; ":" leaves the messages to us. */
    *tables = (GetoptTables){.letters = "-:"};
    char *letter = tables->letters + strlen(tables->letters);
    for (size_t i = 0; i < option_count; i++) {
        const OptionSpec *spec = &option_table[i];
        tables->names[i] = (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                                           FIRST_LONG_CODE + (int)i};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->value)
            *letter++ = ':';
    }
    add_abbreviations(tables);
}

static const OptionSpec *spec_for(int code)
{
    for (size_t i = 0; code && i < option_count; i++)
        if (code == FIRST_LONG_CODE + (int)i || code == option_table[i].letter)
            return &option_table[i];
    return NULL;
}

static bool refuse_missing_value(const OptionSpec *spec, Error *error)
{
    return error_set(error, "--%s needs a value: --%s=%s", spec->name, spec->name, spec->value);
}

static bool refuse_option(int code, const char *word, Error *error)
{
    const OptionSpec *spec = spec_for(optopt);
    if (spec && code == ':')
        return refuse_missing_value(spec, error);
    if (spec)
        return error_set(error, "--%s takes no value", spec->name);
    if (optopt)
        return error_set(error, "unknown option -%c", optopt);
    char *name = xstrndup(word + 2, strcspn(word + 2, "="));
    const char *nearest = NULL;
    size_t least = 3, completions = 0;
    for (size_t i = 0; i < option_count; i++) {
        completions += text_starts_with(option_table[i].name, name);
        size_t distance = text_distance(name, option_table[i].name);
        if (distance < least) {
            least = distance;
            nearest = option_table[i].name;
        }
    }
    error_set(error, "%s option --%s", completions > 1 ? "ambiguous" : "unknown", name);
    free(name);
    return nearest && completions <= 1 ? error_advise(error, "Did you mean --%s?", nearest) : false;
}

static bool apply_option(const OptionSpec *spec, const char *text, Options *options, Error *error)
{
    Error cause;
    OptionValue value = {.options = options, .text = text, .error = &cause};
    if (spec->needs_sampling && !options->sampling_option)
        options->sampling_option = spec->name;
    if (spec->value && !*text)
        return refuse_missing_value(spec, error);
    bool has_words = spec->value && islower((unsigned char)spec->value[0]);
    if ((!has_words || value_choice(text, spec->value, &value.choice, &cause)) && spec->apply(&value))
        return true;
    return error_set(error, "--%s%s%s: %s", spec->name, spec->value ? "=" : "", spec->value ? text : "",
                     cause.message);
}

static bool is_core(const char *path)
{
    int fd = file_open_regular(-1, path);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    bool found = file && core_is_in(file);
    if (file)
        fclose(file);
    return found;
}

static bool refuse_operand(const char *word, Error *error)
{
    error_set(error, "not a process id: '%s'", word);
    bool is_data = access(word, R_OK) == 0 && access(word, X_OK) != 0;
    if (is_data && text_ends_with(word, ".py"))
        return error_advise(error, "To run a script: pmp -- python3 %s ...", word);
    if (is_data && is_core(word))
        return error_advise(error, "To open a core: pmp --load %s", word);
    if (!*word || (is_data ? load_foresees_refusal(word, error) : isdigit((unsigned char)*word)))
        return false;
    if (is_data)
        return error_advise(error, "To open a saved profile: pmp --load %s", word);
    return error_advise(error, "To run a command: pmp -- %s ...\nTo sample it where it runs: pmp $(pidof %s)",
                        word, text_base_name(word));
}

static bool read_words(int argc, char **argv, Options *options, WordList *operands, Error *error)
{
    GetoptTables tables;
    build_getopt_tables(&tables);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        const OptionSpec *spec = spec_for(code);
        if (code == OPERAND)
            VECTOR_PUSH(operands, optarg);
        else if (!spec)
            return refuse_option(code, argv[optind - 1], error);
        else if (!apply_option(spec, optarg, options, error))
            return false;
    }
    if (optind < argc)
        options->command = argv + optind;
    return true;
}

static bool read_operands(const WordList *operands, Options *options, Error *error)
{
    VECTOR_FOR_EACH (word, operands) {
        if (options->loads.count)
            VECTOR_PUSH(&options->loads, *word);
        else if (!value_pids(*word, &options->pids))
            return refuse_operand(*word, error);
    }
    return true;
}

static bool choose_action(Options *options, Error *error)
{
    int sources = (options->pids.count || options->names.count) + (options->command != NULL) +
                  (options->loads.count > 0) + options->recording.everyone;
    if (options->action == ACTION_CHECK)
        return (!options->command && !options->loads.count && !options->recording.everyone &&
                !options->names.count && options->pids.count <= 1) ||
               error_set(error, "--check takes one process id, or none");
    if (!sources)
        return error_set(error, "nothing to sample: give a process id, -- COMMAND, --all or --load FILE");
    if (sources > 1)
        return error_set(error,
                         "too much to sample: give only one of process ids, -- COMMAND, --all and --load");
    options->action = options->command ? ACTION_LAUNCH : options->loads.count ? ACTION_LOAD : ACTION_ATTACH;
    if (options->action == ACTION_LOAD && options->sampling_option)
        return error_set(error, "--%s is for sampling, and cannot be used with --load",
                         options->sampling_option);
    if (options->counted.count && options->recording.everyone)
        return error_set(error,
                         "--count slows the processes that it counts in, and cannot be used with --all");
    if (options->format == format_named("calls") && options->action != ACTION_LOAD && !options->counted.count)
        return error_set(error, "--format=calls needs functions to count: --count=GLOB");
    if (options->view == CHOICE_YES && options->interval)
        return error_set(error, "--interval is for text, and cannot be used with --tui");
    return true;
}

/* Where only one end counts from the profile's end, its length decides. */
static bool check_range(const Options *options, Error *error)
{
    TimeRange range = options->selection.range;
    int64_t duration = options->recording.paused ? 0 : options->recording.duration;
    if (range.since && range.until && (range.since < 0) == (range.until < 0) && range.since >= range.until)
        return error_set(error, "the range is %s: --since must be before --until",
                         range.since == range.until ? "empty" : "reversed");
    return !duration || (range.since < duration && -range.until < duration) ||
           error_set(error, "the range is empty: it lies outside --duration");
}

static bool check_triggers(const Options *options, Error *error)
{
    const RecorderOptions *recording = &options->recording;
    if (options->keep && !options->triggers.count)
        return error_set(error, "--keep is the history before an incident, and needs a --trigger");
    if (options->triggers.count && options->rotation)
        return error_set(
            error, "choose one of --trigger, which saves only incidents, and --rotate, which saves all");
    if (recording->paused && options_have_trigger(options, ON_SIGNAL))
        return error_set(error, "--trigger=signal and --paused both need SIGUSR1");
    if (recording->everyone && options_have_trigger(options, ON_EXIT))
        return error_set(error,
                         "--trigger=exit needs a process id or a command, and cannot be used with --all");
    VECTOR_FOR_EACH (trigger, &options->triggers) {
        double rate =
            trigger->length ? FEWEST_TICKS_OF_A_STALL * (double)SECOND / (double)trigger->length : 0;
        if (recording->frequency < rate)
            return error_set(error,
                             "--trigger=%s: so brief a stall cannot be seen at %g Hz; it needs --freq=%.0f",
                             trigger->text, recording->frequency, ceil(rate));
        if (trigger->kind <= ON_BLOCKED && recording->only_running) {
            error_set(error, "--trigger=%s needs the waiting threads, which --all leaves out", trigger->text);
            return error_advise(error, "Add --state=all.");
        }
    }
    return true;
}

static bool check_pieces(const Options *options, Error *error)
{
    const char *option = options->rotation ? "rotate" : "trigger";
    if (options->recording.saves_pieces && options->view == CHOICE_YES)
        return error_set(error, "--%s is for files, and cannot be used with --tui", option);
    if (options->recording.saves_pieces && options->chose_range)
        return error_set(error, "--%s chooses the times to save, and cannot be used with --since or --until",
                         option);
    return check_triggers(options, error);
}

static bool check_cores(Options *options, Error *error)
{
    bool may_have_core = false;
    options->loads_only_cores = options->loads.count;
    VECTOR_FOR_EACH (path, &options->loads) {
        bool found = is_core(*path);
        options->loads_only_cores &= found;
        may_have_core |= found || !strcmp(*path, "-") || text_starts_with(*path, "/dev/");
    }
    may_have_core |= options->diff && is_core(options->diff);
    if (options->recording.sysroot && !may_have_core)
        return error_set(error, "--sysroot is for a core: pmp --load CORE --sysroot=DIR");
    const char *option = options->debug_dirs.count              ? "debug-dir"
                         : options->recording.search.debuginfod ? "debuginfod"
                         : options->locals                      ? "locals"
                                                                : NULL;
    return !options->loads.count || may_have_core || !option ||
           error_set(error, "--%s is for sampling, and cannot be used with --load, except of a core", option);
}

static bool check_crashes(const Options *options, Error *error)
{
    if (!options->dumps_crashes)
        return true;
    if (!options->command)
        return error_set(error, "--on-crash needs a command to run: pmp --on-crash=dump -- COMMAND");
    const char *other = options->counted.count                    ? "--count"
                        : options->view == CHOICE_YES             ? "--tui"
                        : options->recording.stop == STOP_RUNNING ? "--stop=running"
                        : options->recording.stop == STOP_ALL     ? "--stop=all"
                                                                  : NULL;
    return !other || error_set(error, "--on-crash cannot be used with %s", other);
}

/* With --on-crash, they are for the crash alone. */
static bool check_locals(Options *options, Error *error)
{
    RecorderOptions *recording = &options->recording;
    if (!options->locals || options->dumps_crashes)
        return true;
    if (options->command || recording->max_ticks > 1 || recording->duration || recording->saves_pieces)
        return error_set(error,
                         "--locals is for one moment: a dump of a running process, a core, or --on-crash");
    const char *other = options->group                ? "--group"
                        : options->selection.tasks    ? "--tasks"
                        : options->view == CHOICE_YES ? "--tui"
                                                      : NULL;
    recording->locals = true;
    recording->max_ticks = 1;
    return !other || error_set(error, "--locals cannot be used with %s", other);
}

static char *join_words(int count, char **words)
{
    char *line = xstrdup("pmp");
    for (int i = 1; i < count && strlen(line) < 4096; i++) {
        char *longer = xasprintf("%s %s", line, words[i]);
        free(line);
        line = longer;
    }
    return line;
}

static void apply_defaults_of_all(Options *options)
{
    if (!options->chose_stop)
        options->recording.stop = STOP_NEVER;
    if (!options->chose_state && !options->selection.tasks)
        options->selection.states = 1U << STATE_RUNNING;
    if (!options->selection.splits)
        options->selection.splits = BY_PROCESS;
    options->recording.only_running = options->selection.states == 1U << STATE_RUNNING &&
                                      options->selection.cpu != CPU_QUEUED && !options->selection.tasks;
}

static void complete_recording(Options *options)
{
    RecorderOptions *recording = &options->recording;
    if (recording->everyone)
        apply_defaults_of_all(options);
    recording->tasks = options->selection.tasks;
    recording->is_traced = options->dumps_crashes;
    recording->pids = options->pids.items;
    recording->pid_count = options->pids.count;
    recording->children =
        options->children == CHOICE_DEFAULT ? options->command != NULL : options->children == CHOICE_YES;
    recording->outlast_command = options->children == CHOICE_YES;
    recording->counted = options->counted.items;
    recording->counted_count = options->counted.count;
    recording->search.debug_dirs = options->debug_dirs.items;
    recording->search.debug_dir_count = options->debug_dirs.count;
    recording->search.source_dirs = options->source_dirs.items;
    recording->search.source_dir_count = options->source_dirs.count;
    recording->saves_pieces = options->rotation || options->triggers.count;
    VECTOR_FOR_EACH (trigger, &options->triggers)
        if (trigger->length && (!recording->shortest_stall || trigger->length < recording->shortest_stall))
            recording->shortest_stall = trigger->length;
    recording->command_line = options->command_line;
}

bool options_parse(int argc, char **argv, Options *options, Error *error)
{
    *options = (Options){
        .recording.frequency = DEFAULT_FREQUENCY, .top = DEFAULT_TOP, .command_line = join_words(argc, argv)};
    WordList operands = {0};
    bool valid = read_words(argc, argv, options, &operands, error);
    if (options->action == ACTION_HELP || options->action == ACTION_VERSION) {
        valid = true;
    } else if (valid) {
        valid = read_operands(&operands, options, error) && choose_action(options, error) &&
                selection_check(&options->selection, error) && check_range(options, error);
    } else if (operands.count && !options->loads.count && !value_pids(operands.items[0], &options->pids)) {
        /* In `pmp python3 -m x`, the missing "--" is the mistake, and not the -m. */
        refuse_operand(operands.items[0], error);
    }
    VECTOR_FREE(&operands);
    complete_recording(options);
    valid = valid && (options->action > ACTION_LOAD ||
                      (check_pieces(options, error) && check_cores(options, error) &&
                       check_crashes(options, error) && check_locals(options, error)));
    options->keep = options->keep ? options->keep : DEFAULT_KEEP;
    return valid;
}

bool options_find_named(Options *options, Error *error)
{
    VECTOR_FOR_EACH (name, &options->names)
        if (!process_names_find(*name, &options->pids, error))
            return false;
    options->recording.pids = options->pids.items;
    options->recording.pid_count = options->pids.count;
    return true;
}

void options_deinit(Options *options)
{
    VECTOR_FREE(&options->pids);
    VECTOR_FREE(&options->names);
    free(options->focus);
    free(options->ignore);
    VECTOR_FREE(&options->loads);
    VECTOR_FREE(&options->counted);
    VECTOR_FREE(&options->debug_dirs);
    VECTOR_FREE(&options->source_dirs);
    VECTOR_FREE(&options->outputs);
    VECTOR_FREE(&options->triggers);
    free(options->command_line);
}
