/* Which tasks the threads' captures show. Tasks are read just before the capture, so what ran then may be
 * parked by now, and the reverse. */
#pragma once

#include "sample/watched.h"

/* Sets `host` for the tasks that were on a thread, and reads those again that were running and are on none.
 */
void task_hosts_match(TaskTable *table, WatchedProcess *process);
