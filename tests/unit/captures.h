/* Captures of a child process, for the unwinder's tests and benchmark. */
#pragma once

#include "unwind/unwind.h"

typedef struct {
    pid_t pid;
    ModuleCache *modules;
    AddressSpace *space;
    Capture capture;
    uint8_t stack[128 << 10];
} Child;

/* Whether the machine has the program and allows ptrace. Uses none of pmp. */
bool child_can_spawn(const char *const *argv);

/* The child is traced, and stopped at its first instruction. NULL if the program cannot be run. */
Child *child_spawn(const char *const *argv);

/* A copy of this process runs `function`, and is returned once that raises a signal. */
Child *child_fork(void (*function)(void));

/* Each of these takes a new capture, or returns false if the child has ended. */
bool child_step(Child *child);
bool child_run_for(Child *child, unsigned microseconds);
bool child_run_to_signal(Child *child);

void child_destroy(Child *child);
