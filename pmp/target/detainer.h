/* Keeps one thread waiting while pmp puts probes into code that the thread has just loaded.
 *
 * Like the tracer, the detainer is a process in a session of its own, which lets go if pmp stops or overruns,
 * so nothing that happens to pmp can keep the thread held. One caller at a time. All zeros is an idle one. */
#pragma once

#include "arch/syscalls.h"
#include "target/child.h"

typedef struct {
    Child child;
} Detainer;

typedef struct {
    Registers registers;
    Syscall call;
} Detained;

/* Starts its process, so that the first hold is as quick as the rest. */
void detainer_prepare(Detainer *detainer);

/* True if the thread is now held. The caller's CPU is used, so that a thread that the caller has preempted
 * gets no chance to run on. */
bool detainer_hold(Detainer *detainer, pid_t tid, Detained *detained);

/* For a process that is about to call exec; if the first succeeds, let it, and call the second. That holds it
 * once its libraries are mapped, before any code of theirs or its own has run. */
bool detainer_expect_exec(Detainer *detainer, pid_t pid);
bool detainer_hold_when_loaded(Detainer *detainer);

bool detainer_release(Detainer *detainer); /* false if the thread was let go early */
void detainer_deinit(Detainer *detainer);
