/* A runtime's tasks: work that has a stack, but is on a thread only while it runs.
 *
 * Sampling knows each kind only by its TaskOps. Nothing is paused for them, so all that they read may change
 * meanwhile. They need only say when it makes no sense: sample/task_table.c reads again, and confirms. */
#pragma once

#include "base/error.h"
#include "runtime/trace.h"

enum { MOST_TASKS = 200000, TASK_NAME_SIZE = 128 };

typedef VECTOR(uint64_t) Addresses;

typedef enum {
    TASK_ABSENT, /* it has ended, or is no task */
    TASK_TORN,   /* what was read makes no sense */
    TASK_PARKED,
    TASK_READY,   /* it would run if it had a turn */
    TASK_RUNNING, /* its stack is that of some thread */
} TaskState;

typedef struct {
    TaskState state;
    char name[TASK_NAME_SIZE]; /* a task that takes over another's address differs in this */
    int32_t number;            /* that the runtime gave it; or 0 */
    bool is_internal;          /* the runtime's own, which its tools do not list either */
    uint64_t root;             /* the place of its outermost frame; 0 if unknown */
    /* Of one that is parked. */
    const char *wait; /* lives as long as the instance */
    ObjectKind object_kind;
    uint64_t awaited; /* the address of a task that it waits for; or 0 */
} TaskReading;

/* Of each frame of a thread's trace. */
typedef struct {
    uint64_t address; /* a native frame's sp; a runtime frame's own address */
    bool is_coroutine;
} FramePlace;

/* All of it outlives the instance. */
typedef struct {
    Runtime runtime;
    AddressSpace *space;
    Unwinder *unwinder;
} TaskHost;

typedef struct {
    Memory cached; /* quick, and as of the start of this round */
    Memory direct;
} TaskMemory;

typedef struct {
    const char *noun; /* in the plural: "goroutines" */

    /* NULL if the process has none of this kind, for now. A version that pmp cannot read is named in
     * `refusal`, which is otherwise left empty. */
    void *(*attach)(const TaskHost *host, Memory memory, Error *refusal);
    void (*detach)(void *self);

    /* Whether listing is cheap enough to do unasked, to tell the user of them. Greenlets are not, and
     * are told of once a thread's stack is one's. */
    bool lists_quickly;

    /* Whether the frames beneath a running task's root are another's, as an event loop's are. */
    bool shares_stack;

    /* Appends at most `most`. It may leave out those that it has given before, and give some that have
     * ended. False if there were more. */
    bool (*list)(void *self, TaskMemory memory, size_t most, Addresses *tasks);

    /* `task` and `trace` start empty. Only one that is parked or ready gets frames. */
    void (*read)(void *self, Memory memory, uint64_t address, TaskReading *task, Trace *trace);

    /* How many frames of a thread's trace, which is not empty, are tasks', from the leaf; 0 if it runs none.
     */
    size_t (*count_own_frames)(const void *self, const Trace *trace, const FramePlace *places);
} TaskOps;
