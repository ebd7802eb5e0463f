/* What a ptrace stop does to a system call, and what the call waits on. */
#pragma once

typedef enum {
    /* Carries on after a stop, with its deadline unchanged: a thread asleep in it may be paused. */
    SYSCALL_RESUMES = 1,
    /* A stop can make it fail with EINTR, having done nothing, so running it again is safe. */
    SYSCALL_REPEATABLE = 2,
    SYSCALL_ON_DESCRIPTOR = 4, /* its first argument */
    SYSCALL_POLLS = 8,         /* its arguments are an array of pollfd and a count */
} SyscallTrait;

/* A set of SyscallTrait. */
unsigned syscall_traits(long number, unsigned word_size);
