/* Finds the thread that holds a waiter up.
 *
 * A tick is not one instant: a lock can change hands between the reading of a stack and that of the lock. So
 * a holder counts only with proof that it held the lock when its stack was read. Either it has not run since,
 * or nobody has released the lock during the tick, which would have woken one of its sleepers. Under
 * --stop=all pmp wakes every sleeper, so there the lock is read while its holder is paused. */
#pragma once

#include "sample/family.h"

/* Before any stack of the tick is read: notes which of the process's contenders sleep, and on what. */
void holders_prepare(WatchedProcess *process);

/* Before and after a pause of the thread: which locks to read in it, and what they said. */
void holders_plan_pause(const WatchedThread *thread, HeldWords *words);
void holders_note_pause(WatchedThread *thread, const HeldWords *words);

/* Of this moment, and with no proof. */
Holder holders_read(Family *family, WatchedThread *waiter);

/* With proof. `waiter` is the earliest of its object's. */
Holder holders_find(Family *family, WatchedThread *waiter);
