#include "target/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

/* A child's own timers end a hold long before this. It is for one that somebody has stopped. */
enum { ANSWER_LIMIT_MS = 5000 };

enum { STANDBYS = 6 };

typedef struct {
    int requests[2], answers[2];
} Standby;

typedef struct {
    ChildMain *serve;
    void *context;
} Orders;

static Standby standbys[STANDBYS];
static size_t standby_count;
static atomic_size_t standbys_taken;

bool child_start(Child *child, ChildMain *serve, void *context)
{
    int requests[2] = {-1, -1}, answers[2] = {-1, -1};
    pid_t pid = pipe2(requests, O_CLOEXEC) || pipe2(answers, O_CLOEXEC) ? -1 : fork();
    if (pid == 0) {
        serve(context, requests[0], answers[1]);
        _exit(0);
    }
    int cause = errno;
    int unwanted[] = {requests[0], answers[1], pid < 0 ? requests[1] : -1, pid < 0 ? answers[0] : -1};
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        if (unwanted[i] >= 0)
            close(unwanted[i]);
    *child = pid < 0 ? (Child){0} : (Child){pid, requests[1], answers[0]};
    errno = cause;
    return pid > 0;
}

void child_plan_standbys(void)
{
    while (standby_count < STANDBYS && !pipe2(standbys[standby_count].requests, O_CLOEXEC) &&
           !pipe2(standbys[standby_count].answers, O_CLOEXEC))
        standby_count++;
}

static _Noreturn void stand_by(int requests, int answers)
{
    child_go_independent("pmp-standby", requests, answers);
    Orders orders;
    pid_t pid = getpid();
    if (read(requests, &orders, sizeof orders) == sizeof orders && write(answers, &pid, sizeof pid) > 0)
        orders.serve(orders.context, requests, answers);
    _exit(0);
}

void child_make_standbys(void)
{
    for (size_t i = 0; i < standby_count; i++)
        if (fork() != 0)
            stand_by(standbys[i].requests[0], standbys[i].answers[1]);
}

void child_meet_standbys(void)
{
    for (size_t i = 0; i < standby_count; i++) {
        close(standbys[i].requests[0]);
        close(standbys[i].answers[1]);
    }
}

bool child_start_above_command(Child *child, ChildMain *serve, void *context)
{
    for (size_t i; (i = standbys_taken++) < standby_count;) {
        Child standby = {.requests = standbys[i].requests[1], .answers = standbys[i].answers[0]};
        if (child_send(&standby, &(Orders){serve, context}, sizeof(Orders)) &&
            child_receive(&standby, &standby.pid, sizeof standby.pid)) {
            *child = standby;
            return true;
        }
        close(standby.requests);
        close(standby.answers);
    }
    return child_start(child, serve, context);
}

bool child_send(const Child *child, const void *request, size_t size)
{
    return write(child->requests, request, size) == (ssize_t)size;
}

bool child_receive(const Child *child, void *answer, size_t size)
{
    struct pollfd answers = {.fd = child->answers, .events = POLLIN};
    int ready = 0;
    do
        ready = poll(&answers, 1, ANSWER_LIMIT_MS);
    while (ready < 0 && errno == EINTR);
    return ready > 0 && read(child->answers, answer, size) == (ssize_t)size;
}

void child_end(Child *child, bool gently)
{
    if (!child->pid)
        return;
    close(child->requests);
    if (gently)
        child_receive(child, &(uint8_t){0}, 1);
    /* A standby may be another's child. Then only its pipe shows its end, after which its id is not its own.
     */
    struct pollfd end = {.fd = child->answers};
    if (poll(&end, 1, 0) == 0)
        kill(child->pid, SIGKILL);
    while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    poll(&end, 1, ANSWER_LIMIT_MS);
    close(child->answers);
    *child = (Child){0};
}

void child_go_independent(const char *name, int requests, int answers)
{
    child_go_independent_with(name, (int[]){requests, answers}, 2);
}

void child_go_independent_with(const char *name, int *descriptors, size_t count)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    alloc_set_failure_hook(NULL);
    setsid();
    prctl(PR_SET_NAME, name);
    file_close_all_but(descriptors, count);
}

bool child_timer_create(int signal, timer_t *timer)
{
    struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    return timer_create(CLOCK_MONOTONIC, &expiry, timer) == 0;
}

void child_timer_set(timer_t timer, int64_t delay)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value = clock_timespec(delay)}, NULL);
}
