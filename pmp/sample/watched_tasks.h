/* The state of the tasks being sampled. All of it belongs to the tick thread. */
#pragma once

#include "base/interner.h"
#include "runtime/tasks.h"
#include "target/page_cache.h"

enum { TASK_KINDS = 3 };

typedef struct WatchedThread WatchedThread;

/* task_writer.c */
typedef struct {
    uint64_t key; /* 0 until the journal knows it */
    uint64_t counted_to, stack_hash, blame_hash;
    int32_t number;
    bool has_stack;
} TaskEntry;

typedef struct {
    uint64_t address; /* 0 for one that stands in for a thread's unidentified tasks */
    pid_t stands_for; /* that thread */
    TaskReading seen;
    uint32_t stack;   /* in its table's `stacks`, while it is parked or ready */
    uint64_t read_on; /* the table's round; for a stand-in, the last that used it */
    uint64_t met_on;
    bool has_no_sample; /* in this round */

    /* The thread whose capture shows it in this round, and how many frames of that are its own. */
    WatchedThread *host;
    size_t own_frames;

    TaskEntry entry;
} WatchedTask;

/* The tasks of one kind in one process. */
typedef struct {
    const TaskOps *ops;
    void *self; /* NULL until they are found */
    bool is_refused;
    bool is_read; /* on this tick */
    uint64_t round;
    uint64_t brief; /* tasks that ended before a second round; tasks.c takes the count */
    VECTOR(WatchedTask *) all;
    Map by_address, by_root, stand_ins; /* the last by tid */
    Interner stacks;                    /* every trace that has been confirmed */
    PageCache cache;
    Addresses listed;
    Trace trace;
} TaskTable;

/* tasks.c */
typedef struct {
    TaskTable tables[TASK_KINDS];
    int64_t sought_at, seek_interval;
    int32_t last_number;
    bool was_in_greenlet; /* some thread; trace_builder.c sets it */
    bool crowd_noted;
} ProcessTasks;

/* tasks.c, for the whole family */
typedef struct {
    uint64_t due; /* a tick */
    uint64_t ticks, readings, brief;
    int64_t spent; /* CPU time, on this reading */
    double cost;   /* its average */
} TaskPace;

/* A thread's latest trace, kept while tasks are sampled. trace_builder.c and journal_writer.c fill it. */
typedef struct {
    Trace trace;
    VECTOR(FramePlace) places; /* of the trace that has `places_hash` */
    uint64_t places_hash;
    const Module *root;      /* of the last one, only to compare */
    uint64_t credited_stack; /* the `stacks_set` that was last found to be a task's */
} ThreadHosting;
