#include "cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

static int quit_pipe[2] = {-1, -1};
static bool second_request_kills;
static _Atomic int64_t first_request_at;
static Recorder *_Atomic controlled;
static _Atomic bool are_triggers, has_incident;

static void on_quit(int number)
{
    int saved = errno;
    int64_t now = clock_now();
    if (!first_request_at)
        first_request_at = now;
    uint8_t byte = (uint8_t)number;
    if ((second_request_kills && now - first_request_at >= SECOND) || write(quit_pipe[1], &byte, 1) != 1) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved;
}

static void on_control(int number)
{
    int saved = errno;
    Recorder *recorder = controlled;
    /* With both pending, their order is lost. They are most likely a round trip, which changes nothing. */
    sigset_t other;
    sigemptyset(&other);
    sigaddset(&other, number == SIGUSR1 ? SIGUSR2 : SIGUSR1);
    bool round_trip = sigtimedwait(&other, NULL, &(struct timespec){0}) > 0;
    if (are_triggers)
        has_incident = true;
    else if (recorder && !round_trip)
        recorder_set_paused(recorder, number == SIGUSR2);
    errno = saved;
}

static void handle(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void mask_controls(int how)
{
    sigset_t controls;
    sigemptyset(&controls);
    sigaddset(&controls, SIGUSR1);
    sigaddset(&controls, SIGUSR2);
    pthread_sigmask(how, &controls, NULL);
}

bool signals_take_over(bool impatient, Error *error)
{
    if (pipe2(quit_pipe, O_CLOEXEC | O_NONBLOCK))
        return error_set(error, "cannot make a pipe: %s", strerror(errno));
    second_request_kills = impatient;
    mask_controls(SIG_BLOCK);
    handle(SIGUSR1, on_control);
    handle(SIGUSR2, on_control);
    handle(SIGINT, on_quit);
    handle(SIGTERM, on_quit);
    if (!impatient)
        handle(SIGQUIT, on_quit);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* unless under nohup */
        handle(SIGHUP, on_quit);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return true;
}

bool signals_take_incident(void)
{
    return atomic_exchange(&has_incident, false);
}

void signals_control(Recorder *recorder, bool as_triggers)
{
    are_triggers = as_triggers;
    controlled = recorder;
    mask_controls(SIG_UNBLOCK);
}

int signals_quit_fd(void)
{
    return quit_pipe[0];
}

int signals_take_quit(void)
{
    uint8_t byte = 0;
    return read(quit_pipe[0], &byte, 1) == 1 ? byte : 0;
}
