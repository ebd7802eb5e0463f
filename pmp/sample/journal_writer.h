/* What the journal is told of watched processes and threads. A thread that has a stack gets a sample there on
 * each of its process's ticks, until it is told otherwise. */
#pragma once

#include "sample/watched.h"

/* The context's trace is where the thread is, from this tick on. */
void write_stack(WatchedThread *thread, ThreadState state, GilRole gil, const char *wait);

/* Both are of the sleep that write_stack has told of, from this tick on. The hash tells blames apart. */
void write_object(WatchedThread *thread, const TraceObject *object);
void write_blame(WatchedThread *thread, const Blame *blame, uint64_t hash);

/* Each thread waits for the next, and the last for the first. */
void write_deadlock(const ThreadList *cycle);

/* It has been running for that many ticks, in the stack that it slept in. */
void write_woken(WatchedThread *thread, uint64_t ticks_ago);

/* Holds its samples back, from this tick on, for the next stack that it is given. */
void write_stack_awaited(WatchedThread *thread);

/* It gives no more samples, not even those held back, until it is given a stack again. */
void write_no_stack(WatchedThread *thread);

/* Counts samples in the context's trace at once, on the last ticks before that one of its process's, and
 * leaves it without a stack. */
void write_running_samples(WatchedThread *thread, GilRole gil, uint64_t count, uint64_t before_tick);

/* Counts more where those were, on the latest ticks. */
void write_more_samples(WatchedThread *thread, uint64_t count);

/* Of a thread or a task. The last of them is of the tick before that one of the process's. */
void write_sample_count(const WatchedProcess *process, uint64_t key, uint64_t count, uint64_t before_tick);

/* A name that the runtime has outranks this one. */
void write_kernel_name(WatchedThread *thread, const char *name);

/* Brings the journal up to date. */
void write_process_so_far(WatchedProcess *process);

/* A thread needs no introduction: its first stack brings one. Samples can arrive after an exit, so the
 * journal hears that a process or thread is gone only as it is dropped. */
void write_new_process(WatchedProcess *process);
void write_process_gone(WatchedProcess *process);
void write_thread_gone(WatchedThread *thread);
