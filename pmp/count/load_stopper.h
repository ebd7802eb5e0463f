/* Keeps one thread waiting while pmp puts probes into code that the thread has just loaded.
 *
 * Like the tracer, the load stopper is a process in a session of its own, which lets go if pmp stops or
 * overruns, so nothing that happens to pmp can keep the thread held. One caller at a time. All zeros is an
 * idle one. */
#pragma once

#include "arch/syscalls.h"
#include "target/child.h"

typedef struct {
    Child child;
} LoadStopper;

typedef struct {
    Registers registers;
    Syscall call;
} StoppedLoader;

/* Starts its process, so that the first hold is as quick as the rest. */
void load_stopper_prepare(LoadStopper *stopper);

/* True if the thread is now held. The caller's CPU is used, so that a thread that the caller has preempted
 * gets no chance to run on. */
bool load_stopper_hold(LoadStopper *stopper, pid_t tid, StoppedLoader *loader);

/* For a process that is about to call exec; if the first succeeds, let it, and call the second. That holds it
 * once its libraries are mapped, before any code of theirs or its own has run. */
bool load_stopper_expect_exec(LoadStopper *stopper, pid_t pid);
bool load_stopper_hold_when_loaded(LoadStopper *stopper);

bool load_stopper_release(LoadStopper *stopper); /* false if the thread was let go early */
void load_stopper_deinit(LoadStopper *stopper);
