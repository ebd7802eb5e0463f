/* One thread at one moment: all that the unwinder gets. */
#pragma once

#include "arch/registers.h"
#include "target/memory.h"

enum {
    WINDOW_OWN,         /* the stack that the thread is on */
    WINDOW_WISHED,      /* another, which an earlier walk asked for */
    WINDOW_INTERRUPTED, /* the one that it seems to have left for a signal stack */
    WINDOW_CHAINED,     /* the one that its frame pointers lead to */
    CAPTURE_WINDOWS
};

/* Of the functions in Go's runtime that switch to the system stack. */
enum { LARGEST_SWITCHING_FRAME = 1024 };

typedef struct {
    uint64_t address;
    const uint8_t *bytes;
    size_t size; /* 0 when unused */
} StackWindow;

typedef struct {
    pid_t tid;
    Memory memory;       /* of its process, as it is now rather than at the capture */
    Registers registers; /* of a sleeper, only pc, sp and the system call's arguments */
    StackWindow windows[CAPTURE_WINDOWS];
    /* The thread has not moved since, so stack beyond the windows may be read from the target. Whoever sets
     * this checks afterwards that it still has not. */
    bool asleep;
} Capture;
