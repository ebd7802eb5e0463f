/* The rows of Threads: each process, and then its threads. All zeros is an empty table. */
#pragma once

#include "query/threads.h"

typedef enum { SORT_BY_RUNNING, SORT_BY_ID, SORT_BY_NAME, SORT_COUNT } ThreadSort;

typedef struct {
    const ThreadRow *thread; /* for a process, the first of its threads */
    size_t thread_count;     /* 0 but for a process */
    char *name;
    Tally tally;
    size_t stack_start, depth; /* of its latest stack, in `stacks` */
} TableRow;

typedef struct {
    ThreadSort sort;
    ThreadRows threads;
    VECTOR(TableRow) rows;
    ItemIds stacks;
} ThreadTable;

/* Reads the profile, and copies what it needs from there. */
void thread_table_fill(ThreadTable *table, Query *query);
void thread_table_deinit(ThreadTable *table);

static inline bool row_is_process(const TableRow *row)
{
    return row->thread_count > 0;
}

/* A thread of a pool may wake now and then, and find nothing to do. */
static inline bool row_is_idle(const TableRow *row)
{
    enum { AWAKE_ONE_IN = 10 };
    return !row_is_process(row) && (row->tally.count - row->thread->idle) * AWAKE_ONE_IN < row->tally.count;
}

static inline int32_t row_id(const TableRow *row)
{
    return row_is_process(row) ? row->thread->process.pid : row->thread->thread.tid;
}
