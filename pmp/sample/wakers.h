/* Infers who holds up a futex's waiters where no owner is recorded, from who ran when one of them was woken.
 *
 * Each release of a lock wakes one sleeper, the earliest. So the last that was woken holds it, unless it has
 * gone back to sleep: then the lock was taken by a thread that ran just then. A condition's waker is a thread
 * that was the only one to run at some of its wake-ups, and that ran at all of them.
 *
 * A hardware watchpoint on the futex would tell more. But while one is set, some CPUs copy memory 25 times
 * more slowly. */
#pragma once

#include "sample/watched.h"

/* Once a tick, after its stacks are read. True if a condition's waker has just become known. */
bool wakers_follow(WatchedProcess *process);

/* Says that the holder of this lock has been found without a guess. */
void wakers_note_recorded(const WatchedThread *waiter);

/* NULL if unknown. */
WatchedThread *wakers_find(const WatchedThread *waiter);
