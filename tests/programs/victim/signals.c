/* Signals, job control, and what the parent sees. */
#include "victim.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_IN_FLIGHT = 256 };

/* Takes one pending report of a stop or a continuation. */
static bool take_report(int kinds)
{
    siginfo_t info = {0};
    waitid(P_PID, target, &info, kinds | WNOHANG);
    return info.si_pid != 0;
}

void watch_target(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    while (supervising) {
        struct timespec timeout = to_timespec(10 * MS);
        siginfo_t info;
        bool signalled = sigtimedwait(&set, &info, &timeout) > 0 && info.si_code >= CLD_TRAPPED;
        if (take_report(WSTOPPED | WCONTINUED) || signalled)
            shared->seen_by_parent++;
    }
}

static void on_numbered(int signal_number, siginfo_t *info, void *context)
{
    static int highest = -1;
    (void)signal_number, (void)context;
    if (info->si_code != SI_QUEUE || info->si_pid != getppid() || info->si_uid != getuid())
        shared->altered_signals++;
    else if (info->si_value.sival_int <= highest)
        shared->reordered_signals++;
    else
        highest = info->si_value.sival_int;
    shared->received_signals++;
}

static void receive_numbered(void)
{
    MUST(sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_numbered, .sa_flags = SA_SIGINFO}, NULL));
    await_end();
}

static void send_numbered(void)
{
    int sent = 0;
    while (supervising) {
        for (int i = 0; i < 8 && sent - shared->received_signals < MOST_IN_FLIGHT; i++) {
            shared->operations++;
            MUST(sigqueue(target, SIGRTMIN, (union sigval){.sival_int = sent++}));
        }
        nap(50);
    }
    for (long end = now() + PATIENCE; shared->received_signals < sent && now() < end;)
        nap(MS);
    shared->lost_signals = sent - shared->received_signals;
}

/* The kernel drops an ignored signal, unless its receiver is traced: then it interrupts a wait. There is one
 * thread, because while the main thread is held the kernel wakes another, and no tracer can mend that.
 */
static void wait_briefly_and_often(void)
{
    int poller = MUST(epoll_create1(0));
    while (running()) {
        for (long start = now(); now() - start < 200;)
            continue;
        if (epoll_wait(poller, &(struct epoll_event){0}, 1, 1) < 0)
            count_failure();
        shared->operations++;
    }
}

static void send_ignored(void)
{
    while (supervising) {
        kill(target, SIGWINCH);
        nap(100);
    }
}

static void stop_target(void)
{
    kill(target, SIGSTOP);
    for (long end = now() + PATIENCE; now() < end; nap(200))
        if (take_report(WSTOPPED))
            return;
    shared->ignored_stop++;
}

static void continue_target(long beats_when_stopped)
{
    shared->ran_while_stopped += shared->beats != beats_when_stopped;
    kill(target, SIGCONT);
    shared->operations++;
    for (long end = now() + PATIENCE; now() < end; nap(200))
        if (shared->beats != beats_when_stopped)
            return;
    shared->ignored_continue++;
}

static void keep_stopped(void)
{
    long beats = shared->beats;
    while (supervising) {
        shared->seen_by_parent += take_report(WSTOPPED | WCONTINUED);
        nap(MS);
    }
    continue_target(beats);
}

static void stop_and_continue(void)
{
    while (supervising) {
        stop_target();
        long beats = shared->beats;
        nap(random() % (6 * MS));
        continue_target(beats);
        nap(random() % (4 * MS));
    }
}

const Mode signal_modes[] = {
    {.name = "parent", .run = heartbeat},
    {.name = "queued-signals", .run = receive_numbered, .supervise = send_numbered},
    {.name = "ignored-signals", .run = wait_briefly_and_often, .supervise = send_ignored},
    {.name = "stopped", .run = heartbeat, .supervise = keep_stopped, .prepare = stop_target},
    {.name = "job-control", .run = heartbeat, .supervise = stop_and_continue},
    {0},
};
