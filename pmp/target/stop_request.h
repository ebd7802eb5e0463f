/* What pmp and its tracer share: a list of threads to pause together, and room for their copies.
 * The memory has the same address in both processes, so pointers into it hold in both. */
#pragma once

#include "target/capture.h"
#include "target/memory.h"
#include "target/transfer.h"

enum { STOP_PLAN_WORDS = 384, LATE_SLOTS = 256, LATE_ROOM_SIZE = 1 << 20, MOST_UNREAD_CUTS = 1024 };
enum { MOST_HELD_WORDS = 16 };

/* Copies more of a held thread, such as its Python frames. Returns the bytes used. */
typedef size_t StopCopier(Memory memory, const void *plan, void *copy, size_t room);

/* How much stack to copy. */
typedef struct {
    uint64_t top;   /* where it probably ends, or 0 */
    uint32_t reach; /* the most bytes, from the stack pointer up */
    uint32_t second_size;
    uint64_t second_address; /* of another stack to copy as well */
    bool switches;           /* the thread may have come from another stack, even if it is below `top` */
} StackWish;

typedef enum {
    STOP_LATE, /* it did not stop in time */
    STOP_CAPTURED,
    STOP_GONE,
    STOP_REFUSED,  /* it is exiting, has another tracer, or has changed its user */
    STOP_DECLINED, /* its condition no longer held, so it was left alone */
} StopOutcome;

/* What made a stop seem safe. The tracer asks again at the last moment. All zeros is no condition. */
typedef struct {
    MemoryMatch memory;
    bool asleep;
    long call; /* the number of the one that it sleeps in */
} StopCondition;

/* Words to read while the thread is held, such as the owners of locks. */
typedef struct {
    size_t count; /* afterwards, of those that could be read */
    uint64_t addresses[MOST_HELD_WORDS];
    uint32_t values[MOST_HELD_WORDS];
} HeldWords;

typedef enum { ASK_HOLD, ASK_REHEARSAL } Ask; /* the byte that pmp sends its tracer */

typedef struct LateSlot LateSlot;

typedef enum { LATE_FREE, LATE_AWAITED, LATE_SETTLED, LATE_DROPPED } LatePhase;

typedef struct {
    pid_t tid;
    StopCondition condition;
    StackWish stack;
    StopCopier *copier;
    size_t extra_room; /* for the copier; 0 not to call it */
    HeldWords words;

    StopOutcome outcome;
    Capture capture;
    Syscall call; /* the one that it was stopped in, if any */
    const void *extra;
    size_t extra_size;
    LateSlot *late; /* where the capture of a late thread will arrive; or NULL */

    uint64_t plan[STOP_PLAN_WORDS]; /* for the copier */
} StopSlot;

/* A thread that is queueing for a CPU stops only when it gets one. It runs none of its own code until then,
 * so its capture is as good as a prompt one, and nobody has to wait for it. */
struct LateSlot {
    _Atomic LatePhase phase;
    StopSlot slot;
    _Alignas(64) uint8_t room[LATE_ROOM_SIZE];
};

typedef struct {
    uint8_t *room;
    size_t room_size;
    LateSlot *late_slots;
    size_t late_slots_used; /* ever */
    int64_t patience;       /* nanoseconds after which a thread is late */
    _Atomic int64_t held;   /* nanoseconds for which any thread was held, since pmp last took the figure */
    bool repeats_reads;     /* those that a stop has cut, where that is sound */
    Cut cuts[MOST_UNREAD_CUTS]; /* a ring, from the tracer to pmp */
    _Atomic size_t cuts_written, cuts_read;
    size_t count, capacity;
    StopSlot slots[];
} StopRequest;

bool stack_wish_knows_top(const StackWish *wish, uint64_t sp);
size_t stack_wish_size(const StackWish *wish, uint64_t sp);

/* The tracer settles a late slot, and pmp drops it, in either order. The second frees it. */
void late_slot_settle(LateSlot *late);
void late_slot_drop(LateSlot *late);

/* For when the tracing thread has ended, and with it every wait for a late thread. */
void stop_request_settle_late(StopRequest *request);
