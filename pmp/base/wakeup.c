#include "base/wakeup.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

void wakeup_post(Wakeup *wakeup)
{
    int cause = errno;
    wakeup->posted = 1;
    syscall(SYS_futex, &wakeup->posted, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    errno = cause;
}

bool wakeup_wait(Wakeup *wakeup, int64_t deadline)
{
    /* Only this kind of wait takes a deadline, and not a length. */
    struct timespec until = clock_timespec(deadline);
    syscall(SYS_futex, &wakeup->posted, FUTEX_WAIT_BITSET_PRIVATE, 0, &until, NULL, FUTEX_BITSET_MATCH_ANY);
    return atomic_exchange(&wakeup->posted, 0);
}
