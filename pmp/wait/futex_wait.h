/* The C libraries' locks: where each keeps its owner, relative to the word that its waiters sleep on. */
#pragma once

#include "wait/lock_call.h"
#include "wait/wait.h"

/* Fills in the futex and its operation. False if the call is no wait on one. */
bool futex_wait_from_call(const Syscall *call, Wait *wait);

/* Fills in the rest, and returns what kind of thing it is. */
const char *futex_wait_decode(LockCall lock, const Syscall *call, unsigned word_size, Memory memory,
                              Wait *wait);

/* For HOLDER_IN_MEMORY: the owner's tid in its own PID namespace, or 0; and whether the futex still has the
 * value that the waiter sleeps on, so that a release must wake somebody. Neither can be trusted. */
pid_t futex_wait_read_owner(const Wait *wait, Memory memory, bool *is_contended);

/* For HOLDER_JOINED: whether that is the thread. */
bool futex_wait_joins(const Wait *wait, pid_t tid);
