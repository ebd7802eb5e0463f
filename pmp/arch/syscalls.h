/* System calls, as each CPU numbers them and passes their arguments. */
#pragma once

#include <sys/types.h>

#include "arch/registers.h"

enum { SYSCALL_NONE = -1 };

/* What the kernel tells about a sleeping thread. */
typedef struct {
    long number; /* SYSCALL_NONE when it sleeps outside a call, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp, pc;
    long result; /* only a stopped thread has one */
} Syscall;

/* NULL if the number is not one that a thread can sleep in. */
const char *arch_syscall_name(long number, unsigned word_size);

/* The registers that follow from a sleeper's call: pc, sp and those that carry the arguments. */
void arch_registers_from_syscall(const Syscall *call, unsigned word_size, Registers *registers);

typedef bool MemoryReader(pid_t tid, uint64_t address, void *into, size_t size);

/* The call that a stopped thread is returning from, and its result. False if it is in none. */
bool arch_syscall_from_regset(const void *regset, size_t size, pid_t tid, MemoryReader *read, Syscall *call,
                              long *result);

/* Whether the kernel drops its record of a finished call before a ptrace stop. The result may then have
 * overwritten the first argument, which is given as ARGUMENT_LOST. */
bool arch_forgets_syscalls(void);
#define ARGUMENT_LOST UINT64_MAX

/* These edit the register set of a thread that is just past a call: to make another from the same place, or
 * to change the result. */
void arch_set_syscall(void *regset, size_t size, const Syscall *call);
void arch_set_syscall_result(void *regset, size_t size, long result);

/* Edits the register set so that the call, which failed with EINTR, runs again. Unless the kernel has
 * forgotten the call, it still fails with EINTR if a signal handler runs first. */
void arch_restart_syscall(void *regset, size_t size, const Syscall *call);
