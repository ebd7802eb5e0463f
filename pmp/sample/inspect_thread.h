/* Looks at one thread without disturbing it, and samples it in place if it is asleep. */
#pragma once

#include "sample/watched.h"

typedef VECTOR(Wanted) WantedList;

/* True if it has to be captured; `wanted` then says how it was found. */
bool inspect_thread(WatchedThread *thread, Wanted *wanted);

/* For a settled thread with a watch. */
void inspect_if_woken(WatchedThread *thread);

/* For a wanted thread that could not be caught: its sample still counts, with an unknown stack. */
void inspect_give_up(const Wanted *wanted);

/* The same for one that it is not safe to pause, whose stack is [not paused]. */
void inspect_spare(const Wanted *wanted);

/* Says that the thread was stopped in `call`, so that its restart is known for what it is. */
void inspect_note_stop(WatchedThread *thread, Syscall *call);
