/* Finds the threads that a dump would show alike: in one stack, state, call and part in the GIL. */
#pragma once

#include "query/threads.h"

typedef struct {
    VECTOR(const ThreadRow *) rows; /* in the order given */
    bool spans_processes;
} ThreadGroup;

typedef VECTOR(ThreadGroup) ThreadGroups;

/* In the order of their first rows. `rows` must outlive the result. */
ThreadGroups thread_groups_find(Query *query, const ThreadRows *rows);
void thread_groups_deinit(ThreadGroups *groups);
