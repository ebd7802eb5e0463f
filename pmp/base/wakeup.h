/* A semaphore whose waits go by clock_now. sem_clockwait is missing from musl, and from glibc before 2.30.
 * All zeros is one that has not been posted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    _Atomic uint32_t posted;
} Wakeup;

/* Safe in a signal handler. Posts that nobody has waited for count as one. */
void wakeup_post(Wakeup *wakeup);

/* For one thread at a time. False if the deadline, or a signal, came first. */
bool wakeup_wait(Wakeup *wakeup, int64_t deadline);
