#include "tui/terminal_signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"

static const int passed_signals[] = {SIGWINCH, SIGTSTP, SIGCONT};
static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,  SIGILL,  SIGTRAP,
                                    SIGSYS,  SIGQUIT, SIGXCPU, SIGXFSZ, SIGALRM, SIGPIPE};

static struct {
    pid_t owner; /* a forked child inherits the handlers, but not the job of restoring */
    int terminal_fd, pipe[2];
    struct termios modes;
    char sequence[256];
    atomic_bool armed;
    sigset_t mask_before;
} state;

static void rescue(void)
{
    if (getpid() != state.owner || !atomic_exchange(&state.armed, false))
        return;
    tcsetattr(state.terminal_fd, TCSANOW, &state.modes);
    ssize_t written = write(state.terminal_fd, state.sequence, strlen(state.sequence));
    (void)written;
}

static void set_handler(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(number, &action, NULL);
}

static void replace_handler(int number, void (*expected)(int), void (*handler)(int))
{
    struct sigaction current;
    if (!sigaction(number, NULL, &current) && current.sa_handler == expected)
        set_handler(number, handler);
}

static void on_fatal_signal(int number)
{
    rescue();
    set_handler(number, SIG_DFL);
    raise(number);
}

static void on_passed_signal(int number)
{
    int saved_errno = errno;
    unsigned char event = number == SIGWINCH  ? SIGNALLED_RESIZE
                          : number == SIGTSTP ? SIGNALLED_STOP
                                              : SIGNALLED_CONTINUE;
    ssize_t written = getpid() == state.owner ? write(state.pipe[1], &event, 1) : 0;
    (void)written;
    errno = saved_errno;
}

void terminal_signals_watch_crashes(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        replace_handler(fatal_signals[i], SIG_DFL, on_fatal_signal);
    alloc_set_failure_hook(rescue);
}

bool terminal_signals_install(int terminal_fd, Error *error)
{
    if (tcgetattr(terminal_fd, &state.modes) || pipe2(state.pipe, O_CLOEXEC | O_NONBLOCK))
        return error_set(error, "cannot show the live view: %s", strerror(errno));
    state.owner = getpid();
    state.terminal_fd = terminal_fd;
    sigset_t passed;
    sigemptyset(&passed);
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++) {
        replace_handler(passed_signals[i], SIG_DFL, on_passed_signal);
        sigaddset(&passed, passed_signals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &passed, &state.mask_before);
    return true;
}

void terminal_signals_remove(void)
{
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        replace_handler(passed_signals[i], on_passed_signal, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &state.mask_before, NULL);
    close(state.pipe[0]);
    close(state.pipe[1]);
}

void terminal_signals_set_rescue(const char *sequence)
{
    snprintf(state.sequence, sizeof state.sequence, "%s", sequence);
}

void terminal_signals_arm_rescue(bool armed)
{
    state.armed = armed;
}

int terminal_signals_fd(void)
{
    return state.pipe[0];
}

unsigned terminal_signals_take(void)
{
    unsigned events = 0;
    for (unsigned char event = 0; read(state.pipe[0], &event, 1) == 1;)
        events |= event;
    return events;
}

void terminal_signals_stop_process(void)
{
    set_handler(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    set_handler(SIGTSTP, on_passed_signal);
}
