/* Looks at one thread without disturbing it, and samples it in place if it is asleep or queueing for a CPU.
 *
 * A sleeper is not stopped, because any ptrace stop makes epoll_wait and its kind fail with EINTR. /proc
 * gives its call, sp and pc, and its stack holds still. Only one in a call that carries on unseen is ever
 * paused: under --stop=all, or once if its stack needs more registers. */
#pragma once

#include "sample/watched.h"

/* True if it has to be captured; `wanted` then says how it was found. */
bool inspect_thread(WatchedThread *thread, Wanted *wanted);

/* Whether it has not run since it was last inspected. */
bool inspect_stayed_put(WatchedThread *thread);

/* Whether a sleeper that was paused on this tick has done nothing since but go back to its sleep. */
bool inspect_sleeps_on_after_pause(WatchedThread *thread);

/* For a settled thread with a watch. */
void inspect_if_woken(WatchedThread *thread);

/* For a wanted thread that could not be caught: its sample still counts, with an unknown stack. */
void inspect_give_up(const Wanted *wanted);

/* The same for one that it is not safe to pause, whose stack is [not paused]. */
void inspect_spare(const Wanted *wanted);

/* After our stop, the kernel carries on with a timed sleep under another call's number. Gives back the first.
 */
void inspect_see_through_restart(const WatchedThread *thread, Syscall *call);
