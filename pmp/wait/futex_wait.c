#include "wait/futex_wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOCK_PI_2 = 13 }; /* old headers lack it */

/* glibc's pthread_mutex_t starts with its futex, a count and the owner. */
enum { GNU_MUTEX_OWNER = 8, GNU_CONTENDED = 2 };

/* Its pthread_rwlock_t, from 2.25, has three futexes. Only a writer is recorded. */
enum { GNU_PHASE = 8, GNU_WRITERS = 12, GNU_WRITER_64 = 24, GNU_WRITER_32 = 28, GNU_HELD_AND_AWAITED = 3 };

/* musl's mutex has its type before its futex, which holds the owner unless the type is the normal one. */
enum { MUSL_MUTEX_FUTEX = 4, MUSL_TYPE_MASK = 15 };

/* The part of glibc's thread structure around its list of robust mutexes, whose address the kernel knows. */
enum { BEFORE_ROBUST_LIST = 64, AFTER_ROBUST_LIST = 1600 };

static int operation_of(const Syscall *call)
{
    return (int)call->arguments[1] & FUTEX_CMD_MASK;
}

static bool inherits_priority(const Syscall *call)
{
    return operation_of(call) == FUTEX_LOCK_PI || operation_of(call) == LOCK_PI_2;
}

bool futex_wait_from_call(const Syscall *call, Wait *wait)
{
    int operation = operation_of(call);
    if ((operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET && !inherits_priority(call)) ||
        call->arguments[0] == ARGUMENT_LOST)
        return false;
    wait->identity = wait->futex = call->arguments[0];
    wait->expected = (uint32_t)call->arguments[2];
    wait->has_timeout = call->arguments[3];
    wait->is_shared = !(call->arguments[1] & FUTEX_PRIVATE_FLAG);
    return true;
}

static const char *set_lock(Wait *wait, uint64_t start, uint64_t owner_address)
{
    wait->kind = OBJECT_LOCK;
    wait->identity = start;
    wait->owner_address = owner_address;
    wait->source = owner_address ? HOLDER_IN_MEMORY : HOLDER_UNRECORDED;
    wait->is_inferable = !owner_address;
    return "lock";
}

static const char *decode_mutex(LibcKind libc, Memory memory, Wait *wait)
{
    if (libc != LIBC_MUSL)
        return set_lock(wait, wait->futex, libc == LIBC_GNU ? wait->futex + GNU_MUTEX_OWNER : 0);
    uint32_t type = 0;
    memory_read(memory, wait->futex - MUSL_MUTEX_FUTEX, &type, sizeof type);
    return set_lock(wait, wait->futex - MUSL_MUTEX_FUTEX, type & MUSL_TYPE_MASK ? wait->futex : 0);
}

/* The value that a thread sleeps on tells the futexes apart. A writer waits for another writer on the
 * writers' one, and for readers on the phase. A reader waits on the phase, or on the count of readers. */
static const char *decode_rwlock(LockCall lock, unsigned word_size, Wait *wait)
{
    if (lock.libc != LIBC_GNU) {
        const char *label = set_lock(wait, wait->futex, 0);
        wait->is_inferable = false; /* it may have many readers */
        return label;
    }
    bool behind_writer = wait->expected == GNU_HELD_AND_AWAITED;
    uint64_t start = wait->futex - GNU_PHASE;
    if (lock.function == IN_WRITE_LOCK && behind_writer)
        start = wait->futex - GNU_WRITERS;
    else if (wait->expected > GNU_HELD_AND_AWAITED)
        start = wait->futex;
    return set_lock(wait, start, start + (word_size == 8 ? GNU_WRITER_64 : GNU_WRITER_32));
}

const char *futex_wait_decode(LockCall lock, const Syscall *call, unsigned word_size, Memory memory,
                              Wait *wait)
{
    if (inherits_priority(call)) { /* the kernel itself reads the owner from the futex */
        wait->expected = 0;
        return set_lock(wait, wait->futex - (lock.libc == LIBC_MUSL ? MUSL_MUTEX_FUTEX : 0), wait->futex);
    }
    wait->kind = OBJECT_CONDITION;
    wait->is_inferable = true;
    switch (lock.function) {
    case IN_MUTEX_LOCK:
        return decode_mutex(lock.libc, memory, wait);
    case IN_READ_LOCK:
    case IN_WRITE_LOCK:
        return decode_rwlock(lock, word_size, wait);
    case IN_PLAIN_LOCK:
        return set_lock(wait, wait->futex, 0);
    case IN_CONDITION_WAIT:
        /* Once signalled, it takes its mutex back. On the condition itself it waits for a 0, or by bitset. */
        if (lock.libc == LIBC_GNU && operation_of(call) == FUTEX_WAIT && wait->expected == GNU_CONTENDED &&
            wait->futex % word_size == 0)
            return decode_mutex(lock.libc, memory, wait);
        wait->identity &= ~UINT64_C(7); /* it alternates between two futexes there */
        return "condition";
    case IN_JOIN:
        wait->kind = OBJECT_THREAD;
        wait->source = lock.libc == LIBC_GNU ? HOLDER_JOINED : HOLDER_UNRECORDED;
        wait->is_inferable = false;
        return "join";
    case IN_SEMAPHORE_WAIT:
        return "semaphore";
    case IN_BARRIER_WAIT:
        return "barrier";
    default:
        return "futex";
    }
}

pid_t futex_wait_read_owner(const Wait *wait, Memory memory, bool *is_contended)
{
    uint32_t value = 0, owner = 0;
    const MemoryRange ranges[] = {{wait->futex, sizeof value, &value},
                                  {wait->owner_address, sizeof owner, &owner}};
    if (memory_read_ranges(memory, ranges, wait->owner_address ? 2 : 1) == 0)
        return *is_contended = false;
    bool holds_tid = wait->owner_address == wait->futex;
    /* Where the futex has a bit for its waiters, the rest changes with the owner. */
    *is_contended =
        holds_tid || wait->expected & FUTEX_WAITERS ? value & FUTEX_WAITERS : value == wait->expected;
    return holds_tid ? (pid_t)(owner & FUTEX_TID_MASK) : owner <= FUTEX_TID_MASK ? (pid_t)owner : 0;
}

bool futex_wait_joins(const Wait *wait, pid_t tid)
{
    uintptr_t list = 0;
    size_t size = 0;
    return !syscall(SYS_get_robust_list, tid, &list, &size) && list &&
           wait->futex - (list - BEFORE_ROBUST_LIST) < BEFORE_ROBUST_LIST + AFTER_ROBUST_LIST;
}
