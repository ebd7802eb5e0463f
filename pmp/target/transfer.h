/* What a ptrace stop does to a read or write that is under way.
 *
 * To the kernel a stop is a pending signal. A transfer that has moved some bytes returns their count in place
 * of waiting for the rest, and a program that expects it whole loses data. */
#pragma once

#include "arch/syscalls.h"

typedef enum {
    TRANSFER_SAFE,    /* no transfer, or one that is short by nature */
    TRANSFER_SEND,    /* callers are meant to check its count, and nearly all do */
    TRANSFER_TRUSTED, /* a write, or a receive with MSG_WAITALL: many callers take it to be whole */
} TransferKind;

/* Of a call that a thread sleeps in. */
TransferKind transfer_kind(const Syscall *call, unsigned word_size);

typedef enum {
    CUT_NONE,
    CUT_REPEATABLE, /* a read of zeros or random bytes: running the whole call again loses nothing */
    CUT_FINAL,
    CUT_POSSIBLE, /* it may be short by nature, as when the kernel has forgotten the descriptor */
    CUT_REPEATED, /* a repeatable one that the tracer has started again */
} CutKind;

typedef struct {
    CutKind kind;
    pid_t tid;
    const char *call; /* its name: a constant, so the same in pmp and its tracer */
    uint64_t moved, asked;
    uint64_t calls_made; /* by the thread so far; these two tell one cut from the next */
    int64_t run_time;
} Cut;

/* For a thread that is held on its way out of `call`. */
Cut transfer_find_cut(pid_t tid, const Syscall *call, unsigned word_size);

/* The call that would move the next piece of a transfer, of which `call->result` bytes have been moved.
 * Returns the size of that piece; 0 if none is left. For 64-bit programs. */
uint64_t transfer_find_rest(pid_t tid, const Syscall *call, Syscall *rest);
