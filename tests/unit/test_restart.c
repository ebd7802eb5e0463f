/* Stops a child in mid-sleep, as the race in a real run does, and checks what its call then returns. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/proc.h"
#include "target/tracee.h"

enum { WOKEN, INTERRUPTED, BROKEN, PATIENCE_SECONDS = 30 };

static int sockets[2];

static int outcome(long result)
{
    return result == 1 ? WOKEN : result < 0 && errno == EINTR ? INTERRUPTED : BROKEN;
}

static int sleep_in_epoll(const sigset_t *mask)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, sockets[0], &event);
    return outcome(epoll_pwait(poller, &event, 1, PATIENCE_SECONDS * 1000, mask));
}

static int in_epoll(void)
{
    return sleep_in_epoll(NULL);
}

static int in_second_epoll(void)
{
    epoll_create1(0);
    return in_epoll();
}

/* This wrapper keeps no copy of the descriptor. */
static int in_bare_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = dup(epoll_create1(0));
    epoll_ctl(poller, EPOLL_CTL_ADD, sockets[0], &event);
    return outcome(syscall(SYS_epoll_pwait, poller, &event, 1, PATIENCE_SECONDS * 1000, NULL, 0));
}

static int in_masked_epoll(void)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return sleep_in_epoll(&none);
}

static int in_read(void)
{
    char byte = 0;
    struct timeval limit = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    return outcome(read(sockets[0], &byte, 1));
}

/* Stops the child again as it returns from the handler. */
static void on_signal(int signal)
{
    if (signal == SIGUSR2)
        raise(SIGWINCH);
}

static void await_sleep_or_exit(pid_t child)
{
    for (char state = 0; state != 'S' && state != 'Z'; usleep(1000))
        state = proc_state(child);
}

static pid_t start(int (*sleeper)(void))
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    pid_t child = fork();
    if (!child) {
        struct sigaction action = {.sa_handler = on_signal};
        sigaddset(&action.sa_mask, SIGWINCH);
        sigaction(SIGUSR1, &action, NULL);
        sigaction(SIGUSR2, &action, NULL);
        _exit(sleeper());
    }
    await_sleep_or_exit(child);
    assert_true(tracee_seize(child));
    return child;
}

static TraceeStop await_stop(pid_t child)
{
    TraceeStop stop = {0};
    TraceeState state;
    while ((state = tracee_poll(child, &stop)) == TRACEE_PENDING)
        usleep(1000);
    assert_int_equal(state, TRACEE_STOPPED);
    return stop;
}

static void inspect(pid_t child, const TraceeStop *stop)
{
    assert_true(tracee_inspect(child, stop, &(Registers){0}, &(Syscall){0}));
}

static int finish(pid_t child, const TraceeStop *stop)
{
    int status = 0;
    assert_true(tracee_release(child, stop));
    await_sleep_or_exit(child);
    assert_int_equal(write(sockets[1], "", 1), 1);
    assert_int_equal(waitpid(child, &status, 0), child);
    close(sockets[0]);
    close(sockets[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : BROKEN;
}

static int after_stop(int (*sleeper)(void), int signal_while_held, int signal_once_mended)
{
    pid_t child = start(sleeper);
    assert_true(tracee_interrupt(child));
    TraceeStop stop = await_stop(child);
    kill(child, signal_while_held);
    inspect(child, &stop);
    kill(child, signal_once_mended);
    return finish(child, &stop);
}

static int after_signal(int signal)
{
    pid_t child = start(in_epoll);
    kill(child, signal);
    TraceeStop stop = await_stop(child);
    inspect(child, &stop);
    return finish(child, &stop);
}

static void a_broken_sleep_goes_on_with_its_own_descriptor(void **state)
{
    (void)state;
    assert_int_equal(after_stop(in_epoll, 0, 0), WOKEN);
    assert_int_equal(after_stop(in_second_epoll, 0, 0), WOKEN);
    assert_int_equal(after_stop(in_bare_epoll, 0, 0), WOKEN);
    assert_int_equal(after_stop(in_masked_epoll, 0, 0), WOKEN);
    assert_int_equal(after_stop(in_read, 0, 0), WOKEN);
}

static void an_ignored_signal_breaks_nothing(void **state)
{
    (void)state;
    assert_int_equal(after_signal(SIGWINCH), WOKEN);
    assert_int_equal(after_stop(in_epoll, SIGWINCH, 0), WOKEN);
}

static void a_handler_still_interrupts(void **state)
{
    (void)state;
    assert_int_equal(after_signal(SIGUSR1), INTERRUPTED);
    assert_int_equal(after_stop(in_epoll, SIGUSR1, 0), INTERRUPTED);
    assert_int_equal(after_stop(in_masked_epoll, SIGUSR1, 0), INTERRUPTED);
    assert_int_equal(after_stop(in_masked_epoll, 0, SIGUSR1), INTERRUPTED);
}

static void the_return_from_a_handler_is_not_a_broken_call(void **state)
{
    (void)state;
    pid_t child = start(in_epoll);
    kill(child, SIGUSR2);
    await_stop(child);
    assert_int_equal(ptrace(PTRACE_CONT, child, NULL, SIGUSR2), 0);
    TraceeStop stop = await_stop(child);
    assert_int_equal(stop.signal, SIGWINCH);
    Syscall call;
    assert_true(tracee_inspect(child, &stop, &(Registers){0}, &call));
    assert_true(call.number == SYSCALL_NONE);
    assert_int_equal(finish(child, &stop), INTERRUPTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_broken_sleep_goes_on_with_its_own_descriptor),
        cmocka_unit_test(an_ignored_signal_breaks_nothing),
        cmocka_unit_test(a_handler_still_interrupts),
        cmocka_unit_test(the_return_from_a_handler_is_not_a_broken_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
