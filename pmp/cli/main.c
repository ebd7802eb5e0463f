/* One run of pmp, from the command line to an exit status. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/version.h"
#include "cli/check.h"
#include "cli/command_line.h"
#include "cli/empty_result.h"
#include "cli/foreground.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "core/unpack.h"
#include "formats/load/load.h"
#include "profile/excerpt.h"
#include "record/post_mortem.h"
#include "target/access.h"
#include "tui/tui.h"

static int fail(const Error *error, int status)
{
    message_error(error);
    return status;
}

static bool choose_view(Session *session, Error *error)
{
    const Options *options = session->options;
    if (options->view == CHOICE_YES)
        return session->with_view = tui_is_possible(error);
    bool asks_for_text = options->view == CHOICE_NO || options->format || options->outputs.count ||
                         options->interval || options->command || options->group ||
                         options->loads_only_cores || options->recording.max_ticks == 1 ||
                         options->recording.saves_pieces;
    session->with_view = !asks_for_text && isatty(STDOUT_FILENO) && tui_is_possible(error);
    return true;
}

static int final_status(const Session *session, bool succeeded)
{
    return succeeded && !destinations_failed(&session->destinations) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static Profile *read_core(const void *context, FILE *file, const char *name, Error *error)
{
    const Session *session = context;
    RecorderOptions options = session->options->recording;
    options.wants_lines = session->with_view || destinations_show_lines(&session->destinations);
    return post_mortem_of_core(file, name, &options, error);
}

static Profile *load(const Session *session, const char *const *paths, size_t count, Error *error)
{
    return load_profiles(paths, count, &(OtherReader){core_is_in, read_core, session}, error);
}

static int run_saved(Session *session)
{
    Error error;
    Profile *profile = load(session, session->options->loads.items, session->options->loads.count, &error);
    if (!profile)
        return fail(&error, EXIT_FAILURE);
    if (session->options->chose_range &&
        !excerpt_check_range(profile, session->options->selection.range, &error)) {
        profile_destroy(profile);
        return fail(&error, EXIT_FAILURE);
    }
    session->destinations.report.profile = profile;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    bool shown =
        !session->with_view || (signals_take_over(true, &error) ? show_view(session) : fail(&error, false));
    destinations_write(&session->destinations, WRITE_FILES, NULL);
    destinations_write(&session->destinations, WRITE_STANDARD_OUTPUT, NULL);
    bool sampled = empty_result_check(session, &error) || fail(&error, false);
    profile_destroy(profile);
    return final_status(session, shown && sampled);
}

static bool prepare_command(Session *session, Error *error)
{
    int output = -1;
    if (session->with_view) {
        session->command_output = tmpfile();
        if (!session->command_output)
            return error_set(error, "cannot make a file for the command's output: %s", strerror(errno));
        output = fileno(session->command_output);
        fcntl(output, F_SETFD, FD_CLOEXEC);
        fcntl(output, F_SETFL, O_APPEND);
    }
    session->launch = launch_create(session->options->command, output, error);
    if (session->launch && session->options->dumps_crashes)
        session->crash_dumps = crash_dumps_create(session->options, session->launch);
    return session->launch != NULL;
}

/* Returns whether it dropped any. The last one stays, to give the error. */
static bool drop_vanished(PidList *pids)
{
    size_t kept = 0, count = pids->count;
    for (size_t i = 0; i < count; i++) {
        pid_t id = pids->items[i], pid = 0;
        Error why;
        if ((kept || i + 1 < count) && proc_has_vanished(id) && !access_check(id, false, &pid, &why))
            message_error(&why);
        else
            pids->items[kept++] = id;
    }
    pids->count = kept;
    return kept < count;
}

/* A list from pgrep is out of date at once, so each PID that has vanished is left out with a warning. Fails
 * if all have. `present` must outlive the recorder. */
static Recorder *start_recorder(RecorderOptions options, PidList *present, Error *error)
{
    for (size_t i = 0; i < options.pid_count; i++)
        VECTOR_PUSH(present, options.pids[i]);
    drop_vanished(present);
    Recorder *recorder = NULL;
    do { /* more can go while the others are attached to */
        options.pids = present->items;
        options.pid_count = present->count;
        recorder = recorder_start(&options, error);
    } while (!recorder && drop_vanished(present));
    return recorder;
}

static bool start_recording(Session *session, Error *error)
{
    if (session->options->command && !prepare_command(session, error))
        return false;
    if (!signals_take_over(!session->launch, error))
        return false;
    RecorderOptions recording = session->options->recording;
    recording.launch = session->launch;
    recording.watched = session->with_view || session->options->interval;
    recording.wants_lines = session->with_view || destinations_show_lines(&session->destinations);
    session->recorder = start_recorder(recording, &session->pids, error);
    signals_control(session->recorder, options_have_trigger(session->options, ON_SIGNAL));
    return session->recorder != NULL;
}

static int run_recording(Session *session)
{
    Error error;
    if (!start_recording(session, &error)) {
        message_error(&error);
        return session->launch ? launch_wait(session->launch) : EXIT_FAILURE;
    }
    bool succeeded =
        !session->launch || destinations_open(&session->destinations, launch_pid(session->launch), &error);
    if (!succeeded)
        message_error(&error);
    FlightRecorder *flight =
        session->options->recording.saves_pieces ? flight_recorder_create(session) : NULL;
    if (session->with_view)
        succeeded &= show_view(session);
    else
        wait_for_recording(session, flight);
    recorder_finish(session->recorder);
    succeeded &= !flight || flight_recorder_finish(flight);
    destinations_write(&session->destinations, WRITE_FILES, session->recorder);
    int command_status = session->launch ? wait_for_command(session) : EXIT_SUCCESS;
    destinations_write(&session->destinations, WRITE_STANDARD_OUTPUT, session->recorder);
    if (!recorder_succeeded(session->recorder, &error) || !empty_result_check(session, &error))
        succeeded = fail(&error, false);
    return command_status ? command_status : final_status(session, succeeded);
}

static int run(Session *session)
{
    const Options *options = session->options;
    Error error;
    if (!choose_view(session, &error))
        return fail(&error, EXIT_FAILURE);
    if (!destinations_plan(&session->destinations, options, session->with_view, &error))
        return fail(&error, EXIT_USAGE);
    if (!destinations_open(&session->destinations, options->pids.count ? options->pids.items[0] : getpid(),
                           &error))
        return fail(&error, EXIT_FAILURE);
    if (options->diff && !(session->baseline = load(session, &options->diff, 1, &error)))
        return fail(&error, EXIT_FAILURE);
    session->destinations.report.baseline = session->baseline;
    return options->action == ACTION_LOAD ? run_saved(session) : run_recording(session);
}

static int run_session(const Options *options)
{
    Session session = {.options = options};
    int status = run(&session);
    if (session.recorder) {
        signals_control(NULL, false);
        recorder_destroy(session.recorder);
    }
    VECTOR_FREE(&session.pids);
    crash_dumps_destroy(session.crash_dumps);
    launch_destroy(session.launch);
    if (session.command_output)
        fclose(session.command_output);
    profile_destroy(session.baseline);
    destinations_deinit(&session.destinations);
    return status;
}

/* If a standard stream is closed, the next file that we open would take its place. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int print_about(Action action)
{
    if (action == ACTION_HELP)
        message_help(stdout);
    else
        puts("pmp " PMP_VERSION);
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    message_remark("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    Options options;
    Error error;
    int status = EXIT_USAGE;
    if (!options_parse(argc, argv, &options, &error)) {
        if (!error.advice[0])
            error_advise(&error, "See pmp --help.");
        message_error(&error);
    } else if (options.action == ACTION_HELP || options.action == ACTION_VERSION) {
        status = print_about(options.action);
    } else if (options.action == ACTION_CHECK) {
        status = check_print(options.pids.count ? options.pids.items[0] : 0, &options.recording.search)
                     ? EXIT_SUCCESS
                     : EXIT_FAILURE;
    } else if (!options_find_named(&options, &error)) {
        status = fail(&error, EXIT_FAILURE);
    } else {
        status = run_session(&options);
    }
    options_deinit(&options);
    return status;
}
