/* A process at one instant, which will not run again: in a core file, or held as it crashes. */
#pragma once

#include "base/fault.h"
#include "target/memory.h"
#include "target/thread_probe.h"

typedef struct {
    pid_t tid;
    pid_t inner_tid; /* as the program knew it; -1 if that is unknown */
    Registers registers;
    Syscall call;
    bool is_waiting; /* in `call` */
    uint64_t thread_pointer;
    char name[THREAD_NAME_SIZE];
    Fault fault;
} StillThread;

typedef struct {
    pid_t pid;
    char *name, *command;
    Memory memory;
    VECTOR(StillThread) threads;
} Still;

/* Adds a thread from its NT_PRSTATUS register set; NULL if that makes no sense. `memory` must be set. */
StillThread *still_add_thread(Still *still, pid_t tid, const void *regset, size_t size);

/* The id of the thread whose descriptor has that address in it; or 0. */
pid_t still_thread_around(const Still *still, uint64_t address);

/* For ids that may be of another PID namespace than the program's. */
void still_check_ids(Still *still);
void still_deinit(Still *still);
