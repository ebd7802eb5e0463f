#include "target/stopper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "target/access.h"
#include "target/tracer.h"

enum {
    MOST_THREADS = 1 << 14,
    ROOM_SIZE = 128 << 20, /* address space: only what a hold writes to becomes memory */
    /* The tracer's own timer ends a hold long before this. It is for a tracer that someone has stopped. */
    ANSWER_LIMIT_MS = 5000,
};

#define SLOTS_SIZE ((sizeof(StopRequest) + MOST_THREADS * sizeof(StopSlot) + 4095) & ~(size_t)4095)

#define SHARED_SIZE (SLOTS_SIZE + ROOM_SIZE + LATE_SLOTS * sizeof(LateSlot))

struct Stopper {
    StopRequest *request;
    pid_t tracer; /* 0 while there is none */
    int requests, answers;
};

/* -1 if the tracer is dead or silent. */
static int await_answer(const Stopper *stopper)
{
    struct pollfd answers = {.fd = stopper->answers, .events = POLLIN};
    int ready = 0;
    do
        ready = poll(&answers, 1, ANSWER_LIMIT_MS);
    while (ready < 0 && errno == EINTR);
    uint8_t byte = 0;
    return ready > 0 && read(stopper->answers, &byte, 1) == 1 ? byte : -1;
}

static void end_tracer(Stopper *stopper, bool gently)
{
    if (!stopper->tracer)
        return;
    close(stopper->requests);
    if (gently)
        await_answer(stopper);
    kill(stopper->tracer, SIGKILL);
    while (waitpid(stopper->tracer, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(stopper->answers);
    stopper->tracer = 0;
    stop_request_settle_late(stopper->request);
}

static bool start_tracer(Stopper *stopper, Launch *launch, Error *error)
{
    int requests[2], answers[2];
    if (pipe2(requests, O_CLOEXEC))
        return error_set(error, "cannot start the tracer: %s", strerror(errno));
    bool piped = pipe2(answers, O_CLOEXEC) == 0;
    pid_t tracer = piped ? fork() : -1;
    if (tracer == 0) {
        if (launch)
            launch_fork(launch);
        tracer_main(stopper->request, requests[0], answers[1]);
    }
    int cause = errno;
    close(requests[0]);
    if (piped)
        close(answers[1]);
    if (tracer < 0) {
        close(requests[1]);
        if (piped)
            close(answers[0]);
        return error_set(error, "cannot start the tracer: %s", strerror(cause));
    }
    *stopper = (Stopper){stopper->request, tracer, requests[1], answers[0]};
    cause = await_answer(stopper);
    if (cause == 0)
        return true;
    end_tracer(stopper, false);
    /* A seccomp filter may answer a call by killing the caller. */
    if (cause < 0 || cause == EPERM || cause == EACCES || cause == ENOSYS)
        return access_explain_blocked_call("ptrace", error);
    return error_set(error, "cannot start the tracer: %s", strerror(cause));
}

Stopper *stopper_create(StopCopier *copier, Launch *launch, Error *error)
{
    StopRequest *request =
        mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (request == MAP_FAILED) {
        error_set(error, "cannot reserve room for copies of stacks: %s", strerror(errno));
        return NULL;
    }
    *request = (StopRequest){.copier = copier,
                             .room = (uint8_t *)request + SLOTS_SIZE,
                             .room_size = ROOM_SIZE,
                             .capacity = MOST_THREADS};
    request->late_slots = (LateSlot *)(void *)(request->room + ROOM_SIZE);
    Stopper *stopper = xcalloc(1, sizeof *stopper);
    stopper->request = request;
    if (start_tracer(stopper, launch, error))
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
    slot->extra_room = 0;
    slot->late = NULL;
    slot->outcome = STOP_LATE;
    return slot;
}

int64_t stopper_run(Stopper *stopper, int64_t patience)
{
    stopper->request->patience = patience;
    Error ignored;
    if (!stopper->tracer && !start_tracer(stopper, NULL, &ignored))
        return 0;
    if (write(stopper->requests, "", 1) != 1 || await_answer(stopper) < 0)
        end_tracer(stopper, false);
    return atomic_exchange(&stopper->request->held, 0);
}
