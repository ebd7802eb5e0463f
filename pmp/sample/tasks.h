/* Sampling the tasks of a family's processes; without --tasks, only noticing that there are some. */
#pragma once

#include "sample/family.h"

/* These two go before and after the threads' captures. */
void tasks_begin_tick(Family *family);
void tasks_end_tick(Family *family);

/* Brings the journal up to date. */
void tasks_flush(WatchedProcess *process);

/* After the last tick. */
void tasks_finish(Family *family);

/* After a reset, so that each task is written again. */
void tasks_forget_stacks(WatchedProcess *process);
