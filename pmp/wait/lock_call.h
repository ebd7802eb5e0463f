/* Tells which of the C library's locking functions a sleeper is in. Only that says how the memory at its
 * futex is laid out: the bytes themselves could be anything. */
#pragma once

#include "base/hash.h"
#include "unwind/unwind.h"

typedef enum {
    IN_UNKNOWN,
    IN_MUTEX_LOCK,
    IN_READ_LOCK,
    IN_WRITE_LOCK,
    IN_CONDITION_WAIT,
    IN_SEMAPHORE_WAIT,
    IN_BARRIER_WAIT,
    IN_JOIN,
    IN_PLAIN_LOCK, /* one that records no owner: the C library's own, or Rust's */
} LockFunction;

typedef enum { LIBC_UNKNOWN, LIBC_GNU, LIBC_MUSL } LibcKind;

typedef struct {
    LockFunction function;
    LibcKind libc;
} LockCall;

/* All zeros is an empty cache. */
typedef struct {
    Map modules;
} LockCalls;

LockCall lock_call_find(LockCalls *calls, const NativeStack *stack);
void lock_calls_forget_module(LockCalls *calls, const Module *module);
void lock_calls_deinit(LockCalls *calls);
