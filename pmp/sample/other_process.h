/* Finds the holder of what belongs to a whole process: a file's lock, the other end of a pipe or socket, an
 * exit. */
#pragma once

#include "sample/family.h"

/* Only among the processes that are sampled. */
Holder other_process_find(Family *family, const WatchedThread *waiter);

/* Whether the thread that was found for a pipe or socket would still be chosen. Cheap. */
bool other_process_still_serves(const WatchedThread *waiter, Holder holder);
