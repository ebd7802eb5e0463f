/* One hold: pause the requested threads together, copy them, release them together. Runs in the tracer, with
 * SIGCHLD blocked. */
#pragma once

#include "base/vector.h"
#include "target/stop_request.h"
#include "target/tracee.h"

typedef struct {
    enum { HELD_NOT, HELD_AWAITED, HELD_STOPPED } phase;
    TraceeStop stop;
} HeldThread;

/* Still ours though its hold is over: a thread can only be released once it stops or dies. */
typedef struct {
    pid_t tid;
    LateSlot *late; /* or NULL */
} Straggler;

typedef struct {
    StopRequest *request;
    HeldThread *threads; /* one for each slot */
    VECTOR(Straggler) stragglers;
    bool lost_track; /* of a tracee; only the end of the tracing thread releases it */
    unsigned spin_failures, holds_without_spin;
} Holder;

/* This can block for good against an exec, so the caller keeps a way out. It stops nothing yet. */
void hold_seize(Holder *holder);

/* Returns within about the request's patience, with every thread released or a straggler. */
void hold_capture(Holder *holder);

void hold_release_stragglers(Holder *holder);
