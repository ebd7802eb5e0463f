/* The interpreters of a process, and which thread states belong to which thread. */
#pragma once

#include "base/vector.h"
#include "runtime/python/walk.h"

typedef struct {
    uint64_t address;
    uint64_t thread_id; /* a pthread_t */
    pid_t native_id;    /* in the process's own PID namespace; 0 before 3.11 */
    uint32_t order;     /* in the scan */
} ThreadStateEntry;

/* All zeros is a process whose interpreter has not started. */
typedef struct {
    VECTOR(uint64_t) interpreters;    /* newest first, so the main one is last */
    VECTOR(ThreadStateEntry) entries; /* as of the last scan, by `thread_id` */
} States;

void states_deinit(States *states);
void states_list_interpreters(States *states, const Heap *heap, uint64_t first);
uint64_t states_main_interpreter(const States *states); /* or 0 */

/* Reads every state of every interpreter: a system call each. */
void states_scan(States *states, const Heap *heap);

/* The last scan's states whose pthread_t is among `thread_ids`. */
StateList states_find(const States *states, Span thread_ids);

/* Where a thread's pthread_t must lie, if the kernel can tell; otherwise empty. */
Span states_ask_thread_ids(pid_t tid);

/* The other way, from the last scan: the pthread_t of the thread with this id in its namespace, or 0. */
uint64_t states_match_thread_id(States *states, const Heap *heap, pid_t inner_tid);
