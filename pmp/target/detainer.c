#include "target/detainer.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/priority.h"
#include "target/proc.h"
#include "target/tracee.h"

#define STOP_LIMIT (200 * MILLISECOND)
#define HOLD_LIMIT (2 * SECOND)

enum { SEIZE_PAUSE_US = 20, WATCH_PERIOD_MS = 10 };

static bool seize_in_turn(pid_t tid, int64_t deadline)
{
    /* The tracer may have it for a moment. */
    while (!tracee_seize(tid))
        if (errno != EPERM || clock_now() > deadline || usleep(SEIZE_PAUSE_US))
            return false;
    return tracee_interrupt(tid);
}

static bool stop(pid_t tid, TraceeStop *how, Detained *detained)
{
    int64_t deadline = clock_now() + STOP_LIMIT;
    TraceeState state = seize_in_turn(tid, clock_now() + STOP_LIMIT / 10) ? TRACEE_PENDING : TRACEE_LOST;
    while (state == TRACEE_PENDING && (state = tracee_poll(tid, how)) == TRACEE_PENDING &&
           clock_now() < deadline)
        tracee_await_event(deadline - clock_now());
    return state == TRACEE_STOPPED && tracee_inspect(tid, how, &detained->registers, &detained->call);
}

static bool is_stopped(pid_t pid)
{
    char *status = proc_read(NULL, "/proc/%d/status", pid);
    const char *state = proc_field(status, "State");
    bool stopped = state && (*state == 'T' || *state == 't');
    free(status);
    return stopped;
}

/* False if pmp has died or been stopped. */
static bool await_release(int requests)
{
    while (poll(&(struct pollfd){.fd = requests, .events = POLLIN}, 1, WATCH_PERIOD_MS) == 0)
        if (is_stopped(getppid()))
            return false;
    return read(requests, &(uint8_t){0}, 1) == 1;
}

/* Whenever something goes wrong it exits, which releases the thread. */
static void serve(void *unused, int requests, int answers)
{
    (void)unused;
    child_go_independent("pmp-detainer", requests, answers);
    priority_run_through();
    timer_t kill_timer;
    bool working = child_timer_create(SIGKILL, &kill_timer);
    for (pid_t tid; working && read(requests, &tid, sizeof tid) == sizeof tid;) {
        TraceeStop how;
        Detained detained = {0};
        uint8_t go = 0;
        child_timer_set(kill_timer, HOLD_LIMIT);
        working = stop(tid, &how, &detained) &&
                  write(answers, &detained, sizeof detained) == sizeof detained && await_release(requests) &&
                  tracee_release(tid, &how) && write(answers, &go, 1) == 1;
        child_timer_set(kill_timer, 0);
    }
}

void detainer_prepare(Detainer *detainer)
{
    if (!detainer->child.pid)
        child_start(&detainer->child, serve, NULL);
}

static bool ask(Detainer *detainer, const void *request, size_t size, void *answer, size_t answer_size)
{
    if (child_send(&detainer->child, request, size) && child_receive(&detainer->child, answer, answer_size))
        return true;
    child_end(&detainer->child, false);
    detainer_prepare(detainer);
    return false;
}

bool detainer_hold(Detainer *detainer, pid_t tid, Detained *detained)
{
    if (!detainer->child.pid)
        return false;
    cpu_set_t here;
    if (!sched_getaffinity(0, sizeof here, &here))
        sched_setaffinity(detainer->child.pid, sizeof here, &here);
    return ask(detainer, &tid, sizeof tid, detained, sizeof *detained);
}

bool detainer_release(Detainer *detainer)
{
    uint8_t go = 0;
    return ask(detainer, &go, 1, &go, 1);
}

void detainer_deinit(Detainer *detainer)
{
    child_end(&detainer->child, true);
}
