/* Which threads are inside a `with` on which Locks, and whose stacks have changed since that was found. */
#pragma once

#include <sys/types.h>

#include "base/hash.h"
#include "base/vector.h"

typedef struct {
    uint64_t lock;
    pid_t tid;
    uint64_t last_tick; /* on which it holds good */
} Claim;

/* All zeros is none. */
typedef struct {
    Map changed; /* from a tid to whether the thread was at rest */
    VECTOR(Claim) all;
} Claims;

void claims_deinit(Claims *claims);
void claims_note_stack(Claims *claims, pid_t tid, bool is_at_rest);
void claims_forget_thread(Claims *claims, pid_t tid);

/* Drops the claims of the threads that have changed, and hands over the map of those. */
Map claims_take_changed(Claims *claims);

/* 0 unless exactly one thread claims it. */
pid_t claims_find(const Claims *claims, uint64_t lock, uint64_t tick);
