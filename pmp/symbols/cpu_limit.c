#include "symbols/cpu_limit.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#ifndef sigev_notify_thread_id /* older glibc has only the field */
#define sigev_notify_thread_id _sigev_un._tid
#endif

static _Thread_local sigjmp_buf *volatile escape;

static void on_time_up(int number)
{
    (void)number;
    if (escape)
        siglongjmp(*escape, 1);
}

static bool run_timed(timer_t timer, int64_t nanoseconds, void (*work)(void *), void *argument)
{
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        escape = NULL;
        return false;
    }
    escape = &here;
    timer_settime(timer, 0, &(struct itimerspec){.it_value = clock_timespec(nanoseconds)}, NULL);
    work(argument);
    escape = NULL;
    return true;
}

bool cpu_limit_run(int64_t nanoseconds, void (*work)(void *), void *argument)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    timer_t timer = NULL;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return false;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_time_up, .sa_flags = SA_RESTART}, NULL);
    sigset_t alarm, mask;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &mask);
    bool finished = run_timed(timer, nanoseconds, work, argument);
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return finished;
}
