/* What pmp and its tracer share: a list of threads to pause together, and room for their copies.
 * The memory has the same address in both processes, so pointers into it hold in both. */
#pragma once

#include "arch/syscalls.h"
#include "target/capture.h"

enum { STOP_PLAN_WORDS = 384 };

/* Copies more of a held thread, such as its Python frames. Returns the bytes used. */
typedef size_t StopCopier(pid_t tid, const void *plan, void *copy, size_t room);

/* How much stack to copy. */
typedef struct {
    uint64_t top;   /* where it probably ends, or 0 */
    uint32_t reach; /* the most bytes, from the stack pointer up */
    uint32_t second_size;
    uint64_t second_address; /* of another stack to copy as well */
} StackWish;

typedef enum {
    STOP_LATE, /* it did not stop in time */
    STOP_CAPTURED,
    STOP_GONE,
    STOP_REFUSED, /* it is exiting, has another tracer, or has changed its user */
} StopOutcome;

typedef struct {
    pid_t tid;
    StackWish stack;
    size_t extra_room; /* for the copier; 0 not to call it */

    StopOutcome outcome;
    Capture capture;
    Syscall call; /* the one that it was stopped in, if any */
    const void *extra;
    size_t extra_size;

    uint64_t plan[STOP_PLAN_WORDS]; /* for the copier */
} StopSlot;

typedef struct {
    StopCopier *copier;
    uint8_t *room;
    size_t room_size;
    int64_t held; /* nanoseconds for which any thread was held */
    size_t count, capacity;
    StopSlot slots[];
} StopRequest;
