/* What a sleeping thread waits on, and where its holder is to be found. */
#pragma once

#include "runtime/runtime.h"
#include "target/wait_reason.h"
#include "wait/file_lock.h"

typedef enum {
    HOLDER_UNRECORDED,
    HOLDER_IN_MEMORY,  /* a tid at `owner_address` */
    HOLDER_JOINED,     /* the thread whose pthread structure holds `futex` */
    HOLDER_IN_RUNTIME, /* ask about `runtime` */
    HOLDER_OF_GIL,
    HOLDER_CHILD,     /* the process `child` */
    HOLDER_OTHER_END, /* the process that has the descriptor `other_end` */
    HOLDER_OF_FILE,   /* one whose lock on that file conflicts with `file_lock` */
} HolderSource;

typedef struct {
    ObjectKind kind;
    HolderSource source;
    uint64_t identity;   /* the object's address; or the hash of its descriptor's link in /proc */
    bool is_endless;     /* it has no timeout, and no new work would end it: it can be part of a deadlock */
    bool is_provisional; /* decoding it again later will tell more */

    uint64_t futex; /* 0 if the wait is on none */
    uint32_t expected;
    bool has_timeout;
    bool is_shared; /* maybe with other processes */
    uint64_t owner_address;
    bool
        is_inferable; /* one thread at a time holds it up, though none may be recorded: see sample/wakers.h */
    RuntimeWait runtime;

    uint64_t other_end; /* as `identity` */
    bool writes;
    bool is_named_pipe; /* so that any process may have opened it */
    FileLock file_lock;
    pid_t child;
} Wait;

/* The object's name. For one in memory it is only what kind of thing that is, such as "lock". */
typedef char WaitLabel[WAIT_REASON_SIZE];
