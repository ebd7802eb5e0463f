/* What each thread did, and how busy the GIL was. These read the profile, which must not have changed since
 * the query's update. */
#pragma once

#include "query/query.h"

typedef enum {
    ACTIVITY_NONE, /* not sampled */
    ACTIVITY_RUNNING,
    ACTIVITY_HOLDS_GIL,
    ACTIVITY_WANTS_GIL,
    ACTIVITY_WAITING,
    ACTIVITY_DISK,
    ACTIVITY_COUNT
} Activity;

enum { STRIP_LENGTH = 128 };
#define STRIP_STEP (200 * MILLISECOND)

typedef struct {
    ThreadId id;
    Thread thread; /* `thread.serial` is the row's identity */
    Process process;
    Tally tally;                 /* of its selected samples */
    uint64_t idle;               /* of those */
    ItemId hottest;              /* the leaf that most of them have, or NO_ID */
    StringId wait;               /* what most of those that wait are waiting in, or 0 */
    uint8_t strip[STRIP_LENGTH]; /* its main Activity in each STRIP_STEP, newest last */
} ThreadRow;

typedef VECTOR(ThreadRow) ThreadRows;

/* By pid, then tid: the threads that the selection's `thread`, `only_thread` and `only_process` let through
 * and that were ever sampled. Replaces the rows that the vector had. */
void threads_list(const Query *query, ThreadRows *rows);

/* The thread's latest stack, leaf first, in the query's reading and without split roots. False if the
 * selection's filters would leave that sample out; `stack` is filled all the same. It can add items, which
 * moves `query->items`. */
bool threads_latest_stack(Query *query, ThreadId id, ItemIds *stack);

typedef struct {
    GilKind kind;     /* the figures mean something only for GIL_PRESENT, and with `ticks` above 0 */
    size_t processes; /* that have a GIL; the figures are means over them */
    bool maybe_more;  /* as in a Census */
    uint64_t ticks, held_ticks;
    uint64_t waiting_samples, handovers;
    double held, margin;         /* percent; and the points either side, at 95% confidence */
    double waiters;              /* threads waiting for it, on average */
    double handovers_per_second; /* negative if unknown */
} GilSummary;

/* Since the start, for the process with that serial, or with 0 for all. */
GilSummary gil_summarize(const Profile *profile, uint64_t only_process);

/* One Python process, summed over the programs that it ran. */
typedef struct {
    ProcessId id; /* its last entry with Python */
    int32_t pid;
    uint64_t ticks;
    GilFacts gil;                              /* without the handovers */
    uint64_t running_samples, waiting_samples; /* the latter for the GIL */
    bool deadlocked;                           /* some thread is in a deadlock, or waits behind one */
} GilProcess;

typedef VECTOR(GilProcess) GilProcesses;

/* As for gil_summarize, but each process apart. Free it with VECTOR_FREE. */
GilProcesses gil_list_processes(const Profile *profile, uint64_t only_process);
