#include "target/priority.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum { RAISED_NICE = -10, RESET_ON_FORK = 1 };

/* The kernel's struct sched_attr, which older C libraries lack and newer ones define. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice, deadline, period;
} Scheduling;

static bool apply(Scheduling wish)
{
    wish.size = sizeof wish;
    wish.flags = RESET_ON_FORK;
    return syscall(SYS_sched_setattr, 0, &wish, 0) == 0;
}

/* Whoever ran pmp under nice or chrt meant it. */
static bool user_chose_priority(void)
{
    return getpriority(PRIO_PROCESS, 0) > 0 || (sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER;
}

/* From Linux 6.12, a thread with a shorter slice preempts others when it wakes. That needs no privilege. */
static void favour(uint64_t slice)
{
    if (!apply((Scheduling){.policy = SCHED_OTHER, .nice = RAISED_NICE, .slice = slice}))
        apply((Scheduling){.policy = SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .slice = slice});
}

void priority_wake_on_time(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    if (!user_chose_priority())
        favour(300 * MICROSECOND);
}

void priority_run_through(void)
{
    if (!user_chose_priority() && !apply((Scheduling){.policy = SCHED_FIFO, .priority = 1}))
        favour(500 * MICROSECOND);
}
