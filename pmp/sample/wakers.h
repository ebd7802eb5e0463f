/* Infers who holds up a futex's waiters where no owner is recorded, from who writes to the futex.
 *
 * A lock's holder is the last thread to write that is not waiting for it. A condition's waker is the one
 * thread that writes to it and never waits on it. Each process has one futex at a time under a watchpoint: a
 * lock for as long as it is contended, a condition until its waker is known. */
#pragma once

#include "sample/watched.h"

/* For a thread that has been woken from its last wait, or that waits for a lock of unknown holder. */
void wakers_note_need(const WatchedThread *thread);

/* Once a tick, after its stacks are read. True if a condition's waker has just become known. */
bool wakers_follow(WatchedProcess *process);

/* NULL if unknown. */
WatchedThread *wakers_find(const WatchedThread *waiter);
