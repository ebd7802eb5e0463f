/* Looks at one thread without disturbing it, and samples it in place if it is asleep. */
#pragma once

#include "record/watched.h"

typedef VECTOR(Wanted) WantedList;

/* True if it has to be captured; `wanted` then says how it was found. */
bool look_at_thread(WatchedThread *thread, Wanted *wanted);

/* For a settled thread with a watch. */
void look_if_woken(WatchedThread *thread);

/* For a wanted thread that could not be caught: its sample still counts, with an unknown stack. */
void look_give_up(const Wanted *wanted);

/* The same for one that it is not safe to pause, whose stack is [not paused]. */
void look_spare(const Wanted *wanted);

/* Says that the thread was stopped in `call`, so that its restart is known for what it is. */
void look_note_stop(WatchedThread *thread, Syscall *call);
