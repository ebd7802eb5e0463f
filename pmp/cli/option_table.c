#include "cli/option_table.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "cli/values.h"

static bool set_frequency(const OptionValue *value)
{
    return value_frequency(value->text, &value->options->recording.frequency, value->error);
}

static bool set_max(const OptionValue *value)
{
    return value_count(value->text, &value->options->recording.max_ticks, value->error);
}

static bool set_duration(const OptionValue *value)
{
    return value_time(value->text, &value->options->recording.duration, value->error);
}

static bool set_stop(const OptionValue *value)
{
    value->options->recording.stop = (StopMode)value->choice;
    return value->options->chose_stop = true;
}

static bool add_pids(const OptionValue *value)
{
    return value_pids(value->text, &value->options->pids) || error_set(value->error, "not a process id");
}

static bool add_name(const OptionValue *value)
{
    VECTOR_PUSH(&value->options->names, value->text);
    return true;
}

static bool set_on_crash(const OptionValue *value)
{
    return value->options->dumps_crashes = true;
}

static bool set_locals(const OptionValue *value)
{
    return value->options->locals = true;
}

static bool set_all(const OptionValue *value)
{
    return value->options->recording.everyone = true;
}

static bool set_children(const OptionValue *value)
{
    value->options->children = CHOICE_YES;
    return true;
}

static bool set_no_children(const OptionValue *value)
{
    value->options->children = CHOICE_NO;
    return true;
}

static bool set_paused(const OptionValue *value)
{
    return value->options->recording.paused = true;
}

static bool set_kernel(const OptionValue *value)
{
    return value->options->recording.kernel = true;
}

static bool add_counted(const OptionValue *value)
{
    if (!strcmp(value->text, "@"))
        return error_set(value->error, "name a function, a module or both");
    VECTOR_PUSH(&value->options->counted, value->text);
    return true;
}

static bool set_unwinder(const OptionValue *value, UnwindMethod method)
{
    UnwindMethod *chosen = &value->options->recording.unwind;
    if (*chosen != UNWIND_AUTO && *chosen != method)
        return error_set(value->error, "choose one of --libunwind and --framepointer");
    *chosen = method;
    return true;
}

static bool set_libunwind(const OptionValue *value)
{
    return set_unwinder(value, UNWIND_LIBUNWIND);
}

static bool set_frame_pointer(const OptionValue *value)
{
    return set_unwinder(value, UNWIND_FRAME_POINTER);
}

static bool add_directory(const OptionValue *value, WordList *directories)
{
    struct stat status;
    if (stat(value->text, &status))
        return error_set(value->error, "%s", strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_set(value->error, "%s", strerror(ENOTDIR));
    VECTOR_PUSH(directories, value->text);
    return true;
}

static bool add_debug_dir(const OptionValue *value)
{
    return add_directory(value, &value->options->debug_dirs);
}

static bool add_source_dir(const OptionValue *value)
{
    return add_directory(value, &value->options->source_dirs);
}

static bool set_debuginfod(const OptionValue *value)
{
    return value->options->recording.search.debuginfod = true;
}

static bool set_frames(const OptionValue *value)
{
    value->options->selection.frames = (FrameChoice)value->choice;
    return true;
}

static bool set_state(const OptionValue *value)
{
    static const unsigned states[] = {0,
                                      1U << STATE_RUNNING,
                                      1U << STATE_WAITING,
                                      1U << STATE_DISK,
                                      1U << STATE_RUNNING,
                                      1U << STATE_RUNNING};
    static const CpuUse uses[COUNT_OF(states)] = {[4] = CPU_HAD, CPU_QUEUED};
    value->options->selection.cpu = uses[value->choice];
    value->options->selection.states = states[value->choice];
    return value->options->chose_state = true;
}

static bool set_gil(const OptionValue *value)
{
    value->options->selection.gil = value->choice ? GIL_WAITING : GIL_HELD;
    return true;
}

static bool set_once(const OptionValue *value, const char **setting)
{
    if (*setting)
        return error_set(value->error, "this option can be given only once");
    *setting = value->text;
    return true;
}

static bool set_thread(const OptionValue *value)
{
    return set_once(value, &value->options->selection.thread);
}

static bool set_sysroot(const OptionValue *value)
{
    struct stat status;
    return !stat(value->text, &status) && S_ISDIR(status.st_mode)
               ? set_once(value, &value->options->recording.sysroot)
               : error_set(value->error, "no such directory");
}

static bool set_module(const OptionValue *value)
{
    return set_once(value, &value->options->selection.module);
}

static bool add_pattern(const OptionValue *value, char **patterns, const char **setting)
{
    char *longer = *patterns ? xasprintf("%s\n%s", *patterns, value->text) : xstrdup(value->text);
    free(*patterns);
    *setting = *patterns = longer;
    return true;
}

static bool set_focus(const OptionValue *value)
{
    return add_pattern(value, &value->options->focus, &value->options->selection.focus);
}

static bool set_ignore(const OptionValue *value)
{
    return add_pattern(value, &value->options->ignore, &value->options->selection.ignore);
}

static bool set_diff(const OptionValue *value)
{
    return set_once(value, &value->options->diff);
}

static bool set_since(const OptionValue *value)
{
    value->options->chose_range = true;
    return value_offset(value->text, &value->options->selection.range.since, value->error);
}

static bool set_until(const OptionValue *value)
{
    int64_t *until = &value->options->selection.range.until;
    value->options->chose_range = true;
    return value_offset(value->text, until, value->error) &&
           (*until || error_set(value->error, "the range is empty: it ends where the profile starts"));
}

static bool set_size(const OptionValue *value, size_t *size)
{
    uint64_t count = 0;
    bool valid = value_count(value->text, &count, value->error);
    *size = count;
    return valid;
}

static bool set_depth(const OptionValue *value)
{
    return set_size(value, &value->options->selection.depth);
}

static bool set_top(const OptionValue *value)
{
    return set_size(value, &value->options->top);
}

static bool add_split(const OptionValue *value)
{
    static const Split splits[] = {BY_THREAD, BY_PROCESS, BY_WAIT, BY_OBJECT, BY_THREAD};
    value->options->selection.tasks |= !strcasecmp(value->text, "task");
    value->options->selection.splits |= splits[value->choice];
    return true;
}

static bool set_tasks(const OptionValue *value)
{
    return value->options->selection.tasks = true;
}

static bool set_no_idle(const OptionValue *value)
{
    return value->options->selection.no_idle = true;
}

static bool set_blame(const OptionValue *value)
{
    return value->options->selection.blame = true;
}

static bool set_group(const OptionValue *value)
{
    return value->options->group = true;
}

static bool set_lines(const OptionValue *value)
{
    return value->options->selection.lines = true;
}

static bool set_raw(const OptionValue *value)
{
    return value->options->selection.raw = true;
}

static bool set_format(const OptionValue *value)
{
    value->options->format = format_named(value->text);
    if (value->options->format)
        return true;
    char names[512] = "";
    for (size_t i = 0, length = 0; format_at(i) && length < sizeof names; i++)
        length +=
            (size_t)snprintf(names + length, sizeof names - length, "%s%s", i ? "|" : "", format_at(i)->name);
    return error_set(value->error, "not one of %s", names);
}

static bool add_output(const OptionValue *value)
{
    VECTOR_PUSH(&value->options->outputs, value->text);
    return true;
}

static bool set_interval(const OptionValue *value)
{
    return value_time(value->text, &value->options->interval, value->error);
}

static bool add_trigger(const OptionValue *value)
{
    Trigger trigger;
    if (!value_trigger(value->text, &trigger, value->error))
        return false;
    VECTOR_PUSH(&value->options->triggers, trigger);
    return true;
}

static bool set_keep(const OptionValue *value)
{
    return value_time(value->text, &value->options->keep, value->error);
}

static bool set_rotation(const OptionValue *value)
{
    return value_time(value->text, &value->options->rotation, value->error) &&
           (value->options->rotation >= 100 * MILLISECOND ||
            error_set(value->error, "the time must be at least 100 ms"));
}

static bool set_view(const OptionValue *value, Choice choice)
{
    if (value->options->view != CHOICE_DEFAULT && value->options->view != choice)
        return error_set(value->error, "choose one of --text and --tui");
    value->options->view = choice;
    return true;
}

static bool set_text(const OptionValue *value)
{
    return set_view(value, CHOICE_NO);
}

static bool set_tui(const OptionValue *value)
{
    return set_view(value, CHOICE_YES);
}

static bool add_load(const OptionValue *value)
{
    VECTOR_PUSH(&value->options->loads, value->text);
    return true;
}

static bool ask_check(const OptionValue *value)
{
    if (value->options->action < ACTION_CHECK)
        value->options->action = ACTION_CHECK;
    return true;
}

static bool ask_help(const OptionValue *value)
{
    value->options->action = ACTION_HELP;
    return true;
}

static bool ask_version(const OptionValue *value)
{
    value->options->action = ACTION_VERSION;
    return true;
}

/* clang-format off */
const OptionSpec option_table[] = {
    {GROUP_COMMON, 'd', "duration", "TIME", "stop after 10, 1.5s, 500ms, 2m or 1h", set_duration, true},
    {GROUP_COMMON, 'n', "max", "N", "stop after N ticks; 1 dumps every thread", set_max, true},
    {GROUP_COMMON, 'F', "freq", "HZ", "ticks a second, 0.01 to 10000 (100)", set_frequency, true},
    {GROUP_COMMON, 'f', "format", "NAME", "see Formats below (stacks)", set_format, false},
    {GROUP_COMMON, 'o', "output", "FILE", "write here; the format follows the name", add_output, false},
    {GROUP_COMMON, 0, "blame", NULL, "follow each wait into the stack that holds it up", set_blame, false},
    {GROUP_COMMON, 0, "tasks", NULL, "show asyncio tasks, greenlets or goroutines", set_tasks, false},
    {GROUP_COMMON, 0, "load", "FILE", "open profiles, cores or backtraces, merged", add_load, false},
    {GROUP_COMMON, 0, "check", NULL, "say what pmp can do here, and to a PID", ask_check, false},

    {GROUP_SAMPLING, 'p', "pid", "PID[,PID]", "sample these processes", add_pids, true},
    {GROUP_SAMPLING, 0, "name", "GLOB", "sample every process of this name", add_name, true},
    {GROUP_SAMPLING, 0, "stop", "auto|running|all|never", "which threads to pause (auto)", set_stop, true},
    {GROUP_SAMPLING, 0, "all", NULL, "sample every process, pausing none", set_all, true},
    {GROUP_SAMPLING, 0, "children", NULL, "follow descendants; the default for a command", set_children, true},
    {GROUP_SAMPLING, 0, "no-children", NULL, "do not follow them", set_no_children, true},
    {GROUP_SAMPLING, 0, "paused", NULL, "start idle; SIGUSR1 starts, SIGUSR2 pauses", set_paused, true},
    {GROUP_SAMPLING, 0, "kernel", NULL, "add kernel frames", set_kernel, true},
    {GROUP_SAMPLING, 0, "count", "GLOB[@MODULE]", "count calls of these functions exactly", add_counted, true},
    {GROUP_SAMPLING, 0, "on-crash", "dump", "print every thread if the command crashes", set_on_crash, true},
    {GROUP_SAMPLING, 0, "libunwind", NULL, "unwind with libunwind alone", set_libunwind, true},
    {GROUP_SAMPLING, 0, "framepointer", NULL, "unwind by frame pointers alone", set_frame_pointer, true},
    {GROUP_SAMPLING, 0, "debug-dir", "DIR", "look for debug files here too", add_debug_dir, false},
    {GROUP_SAMPLING, 0, "debuginfod", NULL, "fetch debug files from $DEBUGINFOD_URLS", set_debuginfod, false},
    {GROUP_SAMPLING, 0, "sysroot", "DIR", "where the files of a core from elsewhere are", set_sysroot, false},

    {GROUP_SELECTING, 0, "state", "all|running|waiting|disk|cpu|queued", "only this state; running is cpu + queued (all)", set_state, false},
    {GROUP_SELECTING, 0, "no-idle", NULL, "drop threads that only wait for work", set_no_idle, false},
    {GROUP_SELECTING, 0, "gil", "held|waiting", "only samples that hold, or wait for, the GIL", set_gil, false},
    {GROUP_SELECTING, 0, "thread", "TID|GLOB", "only these threads", set_thread, false},
    {GROUP_SELECTING, 0, "module", "GLOB", "only this module's frames", set_module, false},
    {GROUP_SELECTING, 0, "focus", "REGEX", "keep stacks with a matching frame", set_focus, false},
    {GROUP_SELECTING, 0, "ignore", "REGEX", "drop stacks with a matching frame", set_ignore, false},
    {GROUP_SELECTING, 0, "since", "TIME", "only from TIME on; -5s counts from the end", set_since, false},
    {GROUP_SELECTING, 0, "until", "TIME", "only up to TIME", set_until, false},
    {GROUP_SELECTING, 0, "frames", "mixed|native|python", "which frames to show (mixed)", set_frames, false},
    {GROUP_SELECTING, 0, "depth", "N", "collapse on the N frames nearest the leaf", set_depth, false},
    {GROUP_SELECTING, 0, "by", "thread|process|wait|object|task", "split stacks; object is what is waited on", add_split, false},
    {GROUP_SELECTING, 0, "lines", NULL, "add file and line to each frame", set_lines, false},
    {GROUP_SELECTING, 0, "raw", NULL, "show every frame, under its linker name", set_raw, false},
    {GROUP_SELECTING, 0, "source-dir", "DIR", "look for source files here too", add_source_dir, false},
    {GROUP_SELECTING, 0, "diff", "FILE", "compare with a saved profile", set_diff, false},

    {GROUP_OUTPUT, 0, "top", "N", "rows in a report, 0 for all (20)", set_top, false},
    {GROUP_OUTPUT, 0, "group", NULL, "dump threads that have one stack together", set_group, false},
    {GROUP_OUTPUT, 0, "locals", NULL, "dump Python's arguments and local variables", set_locals, false},
    {GROUP_OUTPUT, 0, "interval", "TIME", "also report every TIME while sampling", set_interval, true},
    {GROUP_OUTPUT, 0, "trigger", "WHEN", "save only around incidents; see Triggers below", add_trigger, true},
    {GROUP_OUTPUT, 0, "keep", "TIME", "history to save before an incident (30s)", set_keep, true},
    {GROUP_OUTPUT, 0, "rotate", "TIME", "start new files every TIME; -o takes %n and %t", set_rotation, true},
    {GROUP_OUTPUT, 0, "text", NULL, "no live view, even on a terminal", set_text, false},
    {GROUP_OUTPUT, 0, "tui", NULL, "the live view, whatever else is asked for", set_tui, false},

    {GROUP_OTHER, 'h', "help", NULL, "print this page", ask_help, false},
    {GROUP_OTHER, 'V', "version", NULL, "print the version", ask_version, false},
};
/* clang-format on */

_Static_assert(COUNT_OF(option_table) < MOST_OPTIONS, "getopt's tables must have room");

const size_t option_count = COUNT_OF(option_table);
