#include "cli/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/checkpoints.h"
#include "cli/emptiness.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "cli/waiting.h"
#include "formats/load/load.h"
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
                         options->interval || options->command || options->recording.max_ticks == 1;
    session->with_view = !asks_for_text && isatty(STDOUT_FILENO) && tui_is_possible(error);
    return true;
}

/* A view that fails still leaves the report. */
static bool show_view(Session *session)
{
    TuiOptions view = {
        .recorder = session->recorder,
        .report = session->destinations.report,
        .quit_fd = signals_quit_fd(),
        .command_output = session->command_output ? fileno(session->command_output) : -1,
    };
    Error error;
    bool shown = tui_run(&view, &error);
    if (!shown)
        message_error(&error);
    return shown;
}

static int final_status(const Session *session, bool succeeded)
{
    return succeeded && !destinations_failed(&session->destinations) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_saved(Session *session)
{
    Error error;
    Profile *profile = load_profiles(session->options->loads.items, session->options->loads.count, &error);
    if (!profile)
        return fail(&error, EXIT_FAILURE);
    session->destinations.report.profile = profile;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    bool shown =
        !session->with_view || (signals_take_over(true, &error) ? show_view(session) : fail(&error, false));
    destinations_write(&session->destinations, WRITE_FILES, NULL);
    destinations_write(&session->destinations, WRITE_STANDARD_OUTPUT, NULL);
    bool sampled = emptiness_check(session, &error) || fail(&error, false);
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
    return session->launch != NULL;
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
    session->recorder = targets_start_recorder(recording, &session->pids, error);
    signals_control(session->recorder);
    return session->recorder != NULL;
}

static bool record_with_view(Session *session)
{
    Checkpoints *checkpoints = checkpoints_start(&session->destinations, session->recorder);
    bool shown = show_view(session);
    checkpoints_stop(checkpoints);
    return shown;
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
    if (session->with_view)
        succeeded &= record_with_view(session);
    else
        wait_for_recording(session);
    recorder_finish(session->recorder);
    destinations_write(&session->destinations, WRITE_FILES, session->recorder);
    int command_status = session->launch ? wait_for_command(session) : EXIT_SUCCESS;
    destinations_write(&session->destinations, WRITE_STANDARD_OUTPUT, session->recorder);
    if (!recorder_succeeded(session->recorder, &error) || !emptiness_check(session, &error))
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
    if (options->diff && !(session->baseline = load_profiles(&options->diff, 1, &error)))
        return fail(&error, EXIT_FAILURE);
    session->destinations.report.baseline = session->baseline;
    return options->action == ACTION_LOAD ? run_saved(session) : run_recording(session);
}

int session_run(const Options *options)
{
    Session session = {.options = options};
    int status = run(&session);
    if (session.recorder) {
        signals_control(NULL);
        recorder_destroy(session.recorder);
    }
    VECTOR_FREE(&session.pids);
    launch_destroy(session.launch);
    if (session.command_output)
        fclose(session.command_output);
    profile_destroy(session.baseline);
    destinations_deinit(&session.destinations);
    return status;
}
