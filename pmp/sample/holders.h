/* Finds the thread that holds a waiter up.
 *
 * A tick is not one instant: a lock can change hands between the reading of a stack and that of the lock. So
 * a holder counts only with proof that it held the lock when its stack was read. Either it has not run since,
 * or nobody has released the lock during the tick, which would have woken one of its sleepers. */
#pragma once

#include "sample/family.h"

/* Before any stack of the tick is read: notes which of the process's contenders sleep, and on what. */
void holders_prepare(WatchedProcess *process);

/* Of this moment, and with no proof. */
Holder holders_read(Family *family, WatchedThread *waiter);

/* With proof. `waiter` is the earliest of its object's. */
Holder holders_find(Family *family, WatchedThread *waiter);
