/* What the program calls a lock: a global such as `journal`, or an attribute such as `Queue.mutex`. A lock
 * keeps the name that its first waiter gave it, and later locks of one name are numbered. */
#pragma once

#include "runtime/python/frame_slots.h"

typedef struct LockName LockName;

/* All zeros is none. */
typedef struct {
    Map indexes; /* from a lock's address to its place in `entries` */
    VECTOR(LockName) entries;
    Map counts; /* from the hash of a name to how many locks have had it */
} LockNames;

void lock_names_deinit(LockNames *names);

/* `name` is empty if the lock has none that can be found from its waiter's frames. */
void lock_names_find(LockNames *names, const Heap *heap, const InnermostFrames *waiter, uint64_t lock,
                     char *name, size_t room);
