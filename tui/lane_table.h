/* The rows of Timeline: processes, groups of threads whose names differ only in numbers, and threads; and
 * their stalls. All zeros is an empty table. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "query/lanes.h"

typedef enum { LANE_THREAD, LANE_GROUP, LANE_PROCESS } LaneKind;

typedef VECTOR(uint32_t) Indexes;

typedef struct {
    LaneKind kind;
    Key key;
    const char *name;
    int32_t id;      /* a tid or a pid; 0 for a group, or if unknown */
    bool is_process; /* of several. One with a single thread is a LANE_THREAD, and those can form a group. */
    uint64_t serial; /* of the process if it is one, or else of the thread; 0 for a group */
    size_t thread_count;
    uint64_t busy; /* selected samples that are not idle */
    ThreadIds entries;
    Key entries_key;
    Indexes stalls, children;
    uint32_t parent;
    int depth;
    bool is_open;
} LaneRow;

typedef struct {
    Stall stall;
    uint32_t row; /* its thread's */
} LaneStall;

typedef struct {
    VECTOR(LaneRow) rows;     /* the first is the root, which is never shown */
    Indexes shown;            /* in order */
    VECTOR(LaneStall) stalls; /* earliest first */
    bool busiest_first;
    Map choices; /* by a row's key: whether the user opened it or closed it */
    Arena names;
} LaneTable;

/* Straight after an update of the query. Has only the threads that match the search. */
void lane_table_fill(LaneTable *table, const Query *query, const char *search);
void lane_table_deinit(LaneTable *table);

void lane_table_set_open(LaneTable *table, uint32_t row, bool open);
void lane_table_reveal(LaneTable *table, uint32_t row);
