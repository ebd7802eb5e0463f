#include "cli/foreground.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "base/wakeup.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "tui/tui.h"

/* Samples can take a second to reach the profile, so a kill usually loses less than five seconds. */
#define CHECKPOINT_PERIOD (3 * SECOND)
#define PROGRESS_PERIOD (SECOND / 2)
#define NEVER INT64_MAX

enum { OUTPUT_POLL_MS = 100, CHECKPOINT_ONE_IN = 50 /* of a CPU, at most */ };

typedef struct {
    Session *session;
    Wakeup stop;
} Checkpoints;

/* Returns when the next is due. A long timeline is costly to save, so that is done less often. */
static int64_t save_checkpoint(Session *session)
{
    int64_t start = clock_now(), cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    destinations_write(&session->destinations, WRITE_CHECKPOINT, session->recorder);
    int64_t rest = CHECKPOINT_ONE_IN * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    return start + (rest > CHECKPOINT_PERIOD ? rest : CHECKPOINT_PERIOD);
}

static void *save_checkpoints(void *argument)
{
    Checkpoints *checkpoints = argument;
    for (int64_t due = clock_now() + CHECKPOINT_PERIOD;; due = save_checkpoint(checkpoints->session)) {
        if (wakeup_wait(&checkpoints->stop, due))
            return NULL;
    }
}

bool show_view(Session *session)
{
    TuiOptions view = {
        .recorder = session->recorder,
        .report = session->destinations.report,
        .quit_fd = signals_quit_fd(),
        .command_output = session->command_output ? fileno(session->command_output) : -1,
    };
    Checkpoints checkpoints = {.session = session};
    pthread_t saver;
    Error error;
    bool saving =
        session->recorder && thread_start(&saver, "pmp-save", save_checkpoints, &checkpoints, &error);
    bool shown = tui_run(&view, &error);
    if (!shown)
        message_error(&error);
    wakeup_post(&checkpoints.stop);
    if (saving)
        pthread_join(saver, NULL);
    return shown;
}

/* A job in the background keeps quiet. */
static bool may_show_progress(const Session *session)
{
    return !session->launch && isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void clear_progress(int *width)
{
    if (*width)
        fprintf(stderr, "\r%*s\r", *width, "");
    *width = 0;
}

static void show_progress(const Session *session, int *width)
{
    RunFacts run = recorder_lock(session->recorder)->run;
    recorder_unlock(session->recorder);
    clear_progress(width);
    if (!may_show_progress(session))
        return;
    if (recorder_state(session->recorder) == RECORDER_PAUSED)
        *width = fprintf(stderr, "pmp: paused; kill -USR1 %d starts sampling", getpid());
    else
        *width = fprintf(stderr, "pmp: %" PRIu64 " ticks in %.0f s; Ctrl-C gives the report", run.ticks,
                         (double)run.duration / SECOND);
}

/* With a command, a signal is the command's to act on, and its exit ends the recording. */
static bool should_quit(const Session *session)
{
    int number = signals_take_quit();
    if (!number || !session->launch || launch_has_exited(session->launch))
        return number != 0;
    launch_pass_signal(session->launch, number);
    return false;
}

/* True once `due` has come, which then moves on by whole periods. */
static bool has_come(int64_t *due, int64_t period, int64_t now)
{
    if (!period || now < *due)
        return false;
    *due += ((now - *due) / period + 1) * period;
    return true;
}

static int64_t earliest(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static bool only_writes_to_standard_output(const Destinations *destinations)
{
    return destinations->all.count == 1 && !destinations->all.items[0].pattern;
}

void wait_for_recording(Session *session, FlightRecorder *flight)
{
    Destinations *destinations = &session->destinations;
    int64_t now = clock_now(), interval = session->options->interval;
    int64_t checkpoint_due = now + CHECKPOINT_PERIOD, interim_due = interval ? now + interval : NEVER;
    int64_t progress_due = isatty(STDERR_FILENO) ? now + PROGRESS_PERIOD : NEVER;
    int64_t flight_due = flight ? now : NEVER;
    int progress_width = 0;
    while (!destinations_all_closed(destinations)) {
        /* With no events asked for, standard output reports only that its reader has gone. */
        struct pollfd watched[] = {
            {.fd = recorder_finished_fd(session->recorder), .events = POLLIN},
            {.fd = only_writes_to_standard_output(destinations) ? STDOUT_FILENO : -1},
            {.fd = signals_quit_fd(), .events = POLLIN},
        };
        int64_t wait =
            earliest(earliest(checkpoint_due, flight_due), earliest(interim_due, progress_due)) - clock_now();
        bool was_interrupted =
            poll(watched, COUNT_OF(watched), wait > 0 ? (int)(wait / MILLISECOND) + 1 : 0) < 0;
        if (watched[0].revents || watched[1].revents || should_quit(session))
            break;
        now = clock_now();
        if (now >= checkpoint_due)
            checkpoint_due = save_checkpoint(session);
        if (flight && (now >= flight_due || was_interrupted)) {
            clear_progress(&progress_width);
            flight_due = flight_recorder_poll(flight);
            progress_due = progress_due == NEVER ? NEVER : now;
        }
        if (has_come(&interim_due, interval, now)) {
            clear_progress(&progress_width);
            recorder_catch_up(session->recorder);
            destinations_write(destinations, WRITE_INTERIM, session->recorder);
        }
        if (has_come(&progress_due, PROGRESS_PERIOD, now))
            show_progress(session, &progress_width);
    }
    clear_progress(&progress_width);
}

static void show_new_output(const Session *session, off_t *shown)
{
    char text[4096];
    for (ssize_t size; session->command_output &&
                       (size = pread(fileno(session->command_output), text, sizeof text, *shown)) > 0;
         *shown += size)
        fwrite(text, 1, (size_t)size, isatty(STDOUT_FILENO) ? stdout : stderr);
    fflush(stdout);
}

int wait_for_command(Session *session)
{
    int exit_fd = launch_exit_fd(session->launch);
    off_t shown = 0;
    show_new_output(session, &shown);
    if (session->with_view && !launch_has_exited(session->launch))
        message_remark("sampling is over; waiting for %s to exit", session->options->command[0]);
    while (!launch_has_exited(session->launch)) {
        struct pollfd watched[] = {{.fd = exit_fd, .events = POLLIN},
                                   {.fd = signals_quit_fd(), .events = POLLIN}};
        poll(watched, COUNT_OF(watched), session->command_output ? OUTPUT_POLL_MS : -1);
        should_quit(session);
        show_new_output(session, &shown);
    }
    show_new_output(session, &shown);
    return launch_wait(session->launch);
}
