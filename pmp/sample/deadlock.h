/* Finds cycles among a tick's waiters and their holders. */
#pragma once

#include "sample/family.h"

/* Sets each waiter's DeadlockRole, and writes each new deadlock to the journal. A cycle counts only if no
 * wait in it can end by itself, and a second reading of every lock, with all its threads asleep, agrees. */
void deadlock_find(Family *family, const ThreadList *waiters);
