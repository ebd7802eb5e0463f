/* One thread at one moment: all that the unwinder gets. */
#pragma once

#include <sys/types.h>

#include "arch/registers.h"

/* The stack that the thread is on, and the one that it left for a signal stack. */
enum { CAPTURE_WINDOWS = 2 };

typedef struct {
    uint64_t address;
    const uint8_t *bytes;
    size_t size; /* 0 when unused */
} StackWindow;

typedef struct {
    pid_t tid;
    Registers registers; /* of a sleeper, only pc, sp and the system call's arguments */
    StackWindow windows[CAPTURE_WINDOWS];
    /* The thread has not moved since, so stack beyond the windows may be read from the target. Whoever sets
     * this checks afterwards that it still has not. */
    bool asleep;
} Capture;
