#include "target/stopper.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "target/access.h"
#include "target/child.h"
#include "target/tracer.h"

enum {
    MOST_THREADS = 1 << 14,
    ROOM_SIZE = 128 << 20, /* address space: only what a hold writes to becomes memory */
};

/* A smaller copy gains less than the asking costs, and a larger one does not stay in the caches. */
enum { SMALLEST_REHEARSED = 96 << 10, LARGEST_REHEARSED = 8 << 20 };

#define SLOTS_SIZE ((sizeof(StopRequest) + MOST_THREADS * sizeof(StopSlot) + 4095) & ~(size_t)4095)

#define SHARED_SIZE (SLOTS_SIZE + ROOM_SIZE + LATE_SLOTS * sizeof(LateSlot))

struct Stopper {
    StopRequest *request;
    Launch *launch; /* for the first tracer */
    Child tracer;
};

static void become_tracer(void *request, int requests, int answers)
{
    tracer_main(request, requests, answers);
}

static void launch_and_become_tracer(void *context, int requests, int answers)
{
    Stopper *stopper = context;
    launch_fork(stopper->launch);
    tracer_main(stopper->request, requests, answers);
}

static void end_tracer(Stopper *stopper, bool gently)
{
    child_end(&stopper->tracer, gently);
    stop_request_settle_late(stopper->request);
}

static bool start_tracer(Stopper *stopper, Error *error)
{
    if (!(stopper->launch ? child_start(&stopper->tracer, launch_and_become_tracer, stopper)
                          : child_start_above_command(&stopper->tracer, become_tracer, stopper->request)))
        return error_set(error, "cannot start the tracer: %s", strerror(errno));
    stopper->launch = NULL;
    uint8_t cause = 0;
    bool alive = child_receive(&stopper->tracer, &cause, 1);
    if (alive && !cause)
        return true;
    end_tracer(stopper, false);
    /* A seccomp filter may answer a call by killing the caller. */
    if (!alive || cause == EPERM || cause == EACCES || cause == ENOSYS)
        return access_explain_blocked_call("ptrace", error);
    return error_set(error, "cannot start the tracer: %s", strerror(cause));
}

Stopper *stopper_create(bool repeats_reads, Launch *launch, Error *error)
{
    StopRequest *request =
        mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (request == MAP_FAILED) {
        error_set(error, "cannot reserve room for copies of stacks: %s", strerror(errno));
        return NULL;
    }
    *request = (StopRequest){.repeats_reads = repeats_reads,
                             .room = (uint8_t *)request + SLOTS_SIZE,
                             .room_size = ROOM_SIZE,
                             .capacity = MOST_THREADS};
    request->late_slots = (LateSlot *)(void *)(request->room + ROOM_SIZE);
    Stopper *stopper = xcalloc(1, sizeof *stopper);
    stopper->request = request;
    stopper->launch = launch;
    if (start_tracer(stopper, error))
        return stopper;
    stopper_destroy(stopper);
    return NULL;
}

void stopper_destroy(Stopper *stopper)
{
    if (!stopper)
        return;
    end_tracer(stopper, true);
    munmap(stopper->request, SHARED_SIZE);
    free(stopper);
}

void stopper_clear(Stopper *stopper)
{
    stopper->request->count = 0;
}

StopSlot *stopper_add(Stopper *stopper, pid_t tid)
{
    StopRequest *request = stopper->request;
    if (request->count == request->capacity)
        return NULL;
    StopSlot *slot = &request->slots[request->count++];
    slot->tid = slot->capture.tid = tid;
    slot->capture.memory = memory_of_thread(tid);
    slot->condition = (StopCondition){0};
    slot->extra_room = slot->words.count = 0;
    slot->late = NULL;
    slot->outcome = STOP_LATE;
    return slot;
}

static void ask_tracer(Stopper *stopper, Ask ask)
{
    if (!child_send(&stopper->tracer, &(uint8_t){(uint8_t)ask}, 1) ||
        !child_receive(&stopper->tracer, &(uint8_t){0}, 1))
        end_tracer(stopper, false);
}

void stopper_rehearse(Stopper *stopper)
{
    const StopRequest *request = stopper->request;
    size_t copied = 0;
    for (size_t i = 0; i < request->count; i++)
        if (request->slots[i].outcome == STOP_CAPTURED)
            copied += request->slots[i].capture.windows[WINDOW_OWN].size + request->slots[i].extra_size;
    if (stopper->tracer.pid && copied >= SMALLEST_REHEARSED && copied <= LARGEST_REHEARSED)
        ask_tracer(stopper, ASK_REHEARSAL);
    stopper_clear(stopper);
}

int64_t stopper_run(Stopper *stopper, int64_t patience)
{
    stopper->request->patience = patience;
    Error ignored;
    if (!stopper->tracer.pid && !start_tracer(stopper, &ignored))
        return 0;
    ask_tracer(stopper, ASK_HOLD);
    return atomic_exchange(&stopper->request->held, 0);
}

bool stopper_take_cut(Stopper *stopper, Cut *cut)
{
    StopRequest *request = stopper->request;
    if (request->cuts_read == request->cuts_written)
        return false;
    *cut = request->cuts[request->cuts_read % MOST_UNREAD_CUTS];
    request->cuts_read++;
    return true;
}
