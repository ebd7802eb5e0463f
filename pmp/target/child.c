#include "target/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

/* A child's own timers end a hold long before this. It is for one that somebody has stopped. */
enum { ANSWER_LIMIT_MS = 5000 };

bool child_start(Child *child, void (*serve)(void *context, int requests, int answers), void *context)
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
    kill(child->pid, SIGKILL);
    while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(child->answers);
    *child = (Child){0};
}

void child_go_independent(const char *name, int requests, int answers)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    alloc_set_failure_hook(NULL);
    setsid();
    prctl(PR_SET_NAME, name);
    file_close_all_but((int[]){requests, answers}, 2);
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
