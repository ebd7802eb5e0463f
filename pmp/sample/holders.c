#include "sample/holders.h"

#include <linux/futex.h>

#include "base/alloc.h"
#include "sample/inspect_thread.h"
#include "sample/other_process.h"
#include "sample/runtimes.h"
#include "sample/wakers.h"
#include "wait/futex_wait.h"

/* The kernel wakes the earliest sleeper, but the order of those that were first seen on one tick is unknown.
 */
enum { MOST_ASKED_IF_WOKEN = 8 };

enum { MOST_PROOFS = 64 }; /* on one tick, for holders that have run since the last */

#define LONGEST_UNSOUGHT (2 * SECOND)

static Memory memory_of(const WatchedThread *thread)
{
    return thread->still ? thread->process->still->memory : memory_of_thread(thread->probe.tid);
}

static const LockReading *reading_before(const WatchedProcess *process, uint64_t futex)
{
    for (size_t i = 0; i < process->waits.reading_count; i++)
        if (process->waits.readings[i].futex == futex)
            return &process->waits.readings[i];
    return NULL;
}

static void read_lock_before(WatchedThread *thread)
{
    ProcessWaits *waits = &thread->process->waits;
    const Wait *wait = &thread->wait.on;
    if (wait->source == HOLDER_IN_RUNTIME || waits->reading_count == COUNT_OF(waits->readings) ||
        reading_before(thread->process, wait->futex))
        return;
    LockReading *reading = &waits->readings[waits->reading_count++];
    reading->futex = wait->futex;
    reading->owner_address = wait->owner_address;
    reading->owner = futex_wait_read_owner(wait, memory_of(thread), &reading->is_contended);
}

static uint64_t awaited_futex(WatchedThread *thread)
{
    Syscall call;
    return thread_probe_call(&thread->probe, &call) == FOUND_ASLEEP && call.number != SYSCALL_NONE
               ? call.arguments[0]
               : 0;
}

/* To take a sleeper that has woken for one that has not can only spoil a proof. */
static void note_sleep_before(WatchedThread *thread, bool may_assume)
{
    ThreadWait *wait = &thread->wait;
    wait->progress_before = thread->seen.progress;
    if (thread_is_waiting(thread) && thread->seen.settled &&
        (may_assume || switch_watch_is_quiet(&thread->activity.watch)))
        wait->futex_before = wait->on.futex;
    else
        wait->futex_before =
            thread_probe_progress(&thread->probe, &wait->progress_before) ? awaited_futex(thread) : 0;
}

void holders_prepare(WatchedProcess *process)
{
    enum { MOST_FOR_FIRST_TICK = 1000, MOST_ASKED = 64 };
    process->waits.reading_count = 0;
    /* In a longer run, holders that run are known from the second tick. */
    size_t most = process->context->options->max_ticks == 1 ? MOST_FOR_FIRST_TICK : MOST_ASKED;
    if (!process->ticks && process->threads.count > 1 && process->threads.count <= most)
        VECTOR_FOR_EACH (thread, &process->threads)
            note_sleep_before(*thread, false);
    if (process->context->stacks_written == process->waits.prepared_at_stack)
        return; /* all is at a standstill, and the last notes hold */
    process->waits.prepared_at_stack = process->context->stacks_written;
    VECTOR_FOR_EACH (entry, &process->waits.listed) {
        WatchedThread *thread = *entry;
        thread->wait.futex_before = 0;
        if (thread->wait.contended_at)
            note_sleep_before(thread, entry - process->waits.listed.items > MOST_ASKED);
    }
    /* Last, or a release after the reading could wake a thread that had yet to be noted. */
    VECTOR_FOR_EACH (entry, &process->waits.listed) {
        const ThreadWait *wait = &(*entry)->wait;
        bool sleeps_on = wait->futex_before && wait->futex_before == wait->on.futex;
        if (wait->on.kind == OBJECT_LOCK && (sleeps_on || process->context->options->stop == STOP_ALL))
            read_lock_before(*entry);
    }
}

/* /proc/PID/syscall would take it for a sleeper until its CPU has acted on the wake-up. */
static bool is_woken(WatchedThread *thread)
{
    ThreadStatus status;
    return !thread_probe_status(&thread->probe, &status) || status.state == 'R';
}

static bool has_slept_through(WatchedThread *thread, bool may_be_woken)
{
    return thread_is_waiting(thread) && progress_equal(thread->seen.progress, thread->wait.progress_before) &&
           !(may_be_woken && is_woken(thread)) && inspect_stayed_put(thread);
}

/* A release wakes a sleeper, and may come and go between two readings of the lock. */
static bool woke_nobody(WatchedThread *earliest)
{
    size_t sleepers = 0, asked = 0;
    VECTOR_FOR_EACH (entry, &earliest->process->waits.listed) {
        WatchedThread *thread = *entry;
        const ThreadWait *wait = &thread->wait;
        if (!wait->futex_before || wait->futex_before != wait->lock_futex ||
            wait->lock != earliest->wait.on.identity)
            continue;
        if (!has_slept_through(thread, wait->since <= earliest->wait.since && asked++ < MOST_ASKED_IF_WOKEN))
            return false;
        sleepers +=
            wait->lock_futex == earliest->wait.on.futex; /* a rwlock has others, which were not read */
    }
    return sleepers;
}

static bool has_not_run(WatchedThread *thread)
{
    return (thread->seen.settled || thread->seen.is_queued) && !thread->pauses.paused_asleep &&
           inspect_stayed_put(thread);
}

static pid_t inner_tid(WatchedThread *thread)
{
    if (!thread->wait.inner_tid)
        thread->wait.inner_tid = thread->still ? thread->still->inner_tid : proc_inner_id(thread->probe.tid);
    return thread->wait.inner_tid;
}

void holders_plan_pause(const WatchedThread *thread, HeldWords *words)
{
    const ProcessWaits *waits = &thread->process->waits;
    words->count = 0;
    for (size_t i = 0; thread->process->context->options->stop == STOP_ALL && i < waits->reading_count; i++)
        if (waits->readings[i].owner_address)
            words->addresses[words->count++] = waits->readings[i].owner_address;
}

void holders_note_pause(WatchedThread *thread, const HeldWords *words)
{
    thread->wait.owned.count = 0;
    thread->wait.owned_stack = thread->entry.stacks_set;
    for (size_t i = 0; i < words->count; i++)
        if ((pid_t)(words->values[i] & FUTEX_TID_MASK) == inner_tid(thread))
            VECTOR_PUSH(&thread->wait.owned, words->addresses[i]);
}

static bool owned_in_pause(const WatchedThread *thread, const Wait *lock)
{
    VECTOR_FOR_EACH (address, &thread->wait.owned)
        if (*address == lock->owner_address)
            return thread->wait.owned_stack == thread->entry.stacks_set;
    return false;
}

static WatchedThread *thread_with_id(const WatchedProcess *process, pid_t tid)
{
    return map_find_pointer(&process->tids, (uint64_t)tid);
}

static WatchedThread *thread_with_inner_id(const WatchedProcess *process, pid_t tid)
{
    WatchedThread *same = thread_with_id(process, tid);
    if (same && inner_tid(same) == tid)
        return same;
    VECTOR_FOR_EACH (thread, &process->threads) {
        if (inner_tid(*thread) == tid)
            return *thread;
        if (inner_tid(*thread) == (*thread)->probe.tid) /* it is in pmp's own namespace */
            break;
    }
    return NULL;
}

/* The owner of a shared lock may be in another process. Two containers can each have a thread of its id. */
static WatchedThread *find_owner(const Family *family, WatchedThread *waiter, pid_t owner)
{
    WatchedThread *found = owner ? thread_with_inner_id(waiter->process, owner) : NULL;
    if (found || !owner || !waiter->wait.on.is_shared || waiter->still)
        return found;
    VECTOR_FOR_EACH (member, &family->members) {
        found = thread_with_inner_id(*member, owner);
        if (found && proc_share_namespace(waiter->probe.tid, found->probe.tid, "pid"))
            return found;
    }
    return NULL;
}

/* Most versions of glibc wait on the tid itself, but not the newest. */
static WatchedThread *find_joined(WatchedThread *waiter)
{
    ThreadWait *wait = &waiter->wait;
    const WatchedProcess *process = waiter->process;
    if (process->still)
        return thread_with_id(process, still_thread_around(process->still, wait->on.futex));
    WatchedThread *likely = wait->joined ? NULL : thread_with_inner_id(process, (pid_t)wait->on.expected);
    if (likely &&
        (space_word_size(process->space) != sizeof(void *) || futex_wait_joins(&wait->on, likely->probe.tid)))
        wait->joined = likely->probe.tid;
    for (size_t i = 0; !wait->joined && i < process->threads.count; i++)
        if (futex_wait_joins(&wait->on, process->threads.items[i]->probe.tid))
            wait->joined = process->threads.items[i]->probe.tid;
    wait->joined = wait->joined ? wait->joined : -1;
    return thread_with_id(process, wait->joined);
}

/* Two threads can each hold it at their own moment of one tick. */
static WatchedThread *find_gil_holder(const WatchedProcess *process)
{
    WatchedThread *found = NULL;
    VECTOR_FOR_EACH (entry, &process->waits.listed) {
        WatchedThread *thread = *entry;
        if (thread->entry.gil != GIL_HELD || !thread_has_present_stack(thread))
            continue;
        if (found)
            return NULL;
        found = thread;
    }
    return found;
}

static Holder known(WatchedThread *thread)
{
    return thread ? (Holder){thread, LINK_BLOCKED_BY, true, false} : (Holder){0};
}

Holder holders_read(Family *family, WatchedThread *waiter)
{
    const Wait *wait = &waiter->wait.on;
    WatchedProcess *process = waiter->process;
    switch (wait->source) {
    case HOLDER_IN_MEMORY:
        return known(
            find_owner(family, waiter, futex_wait_read_owner(wait, memory_of(waiter), &(bool){false})));
    case HOLDER_JOINED:
        return known(find_joined(waiter));
    case HOLDER_IN_RUNTIME:
        return known(process->runtime.ops
                         ? thread_with_id(process, process->runtime.ops->find_holder(process->runtime.self,
                                                                                     &wait->runtime))
                         : NULL);
    case HOLDER_OF_GIL: {
        WatchedThread *holder = find_gil_holder(process);
        return known(holder && runtimes_holds_gil(holder, NULL) ? holder : NULL);
    }
    case HOLDER_CHILD:
    case HOLDER_OTHER_END:
    case HOLDER_OF_FILE:
        return other_process_find(family, waiter);
    default:
        return (Holder){0};
    }
}

static bool held_throughout(Family *family, WatchedThread *waiter, Holder holder)
{
    const Wait *wait = &waiter->wait.on;
    waiter->wait.needs_proof = holder.link != LINK_BLOCKED_BY || !has_not_run(holder.thread);
    if (!waiter->wait.needs_proof)
        return true;
    bool pauses_all = family->context->options->stop == STOP_ALL;
    if (!pauses_all && family->proofs++ >= MOST_PROOFS)
        return false;
    if (thread_is_waiting(holder.thread) && holder.thread->wait.on.identity == wait->identity &&
        holder.thread != waiter)
        return false; /* it has only just got the lock */
    if (pauses_all)
        return owned_in_pause(holder.thread, wait) || inspect_sleeps_on_after_pause(holder.thread);
    const LockReading *before = reading_before(waiter->process, wait->futex);
    bool is_contended = true;
    pid_t owner =
        wait->source == HOLDER_IN_RUNTIME ? 0 : futex_wait_read_owner(wait, memory_of(waiter), &is_contended);
    if (!is_contended || (wait->source == HOLDER_IN_MEMORY && owner != inner_tid(holder.thread)) ||
        (before && (!before->is_contended || before->owner != owner)))
        return false;
    /* A guess goes by who was woken, which may have happened between the looks at the waiters and the holder.
     */
    bool may_have_left =
        holder.link == LINK_WOKEN_BY && holder.thread->activity.moved_at >= family->context->now;
    return (!may_have_left && has_not_run(holder.thread)) || woke_nobody(waiter);
}

/* Whether the last answer stands. A lock's holder that has not run has released nothing. The other end of a
 * pipe or socket is costly to find, and is sought ever more rarely as the wait goes on. */
static bool recall(const Family *family, const WatchedThread *waiter, Holder *holder)
{
    const ThreadWait *wait = &waiter->wait;
    const WatchedProcess *process = map_find_pointer(&family->pids, (uint64_t)wait->holder_pid);
    WatchedThread *thread = process ? thread_with_id(process, wait->holder_tid) : NULL;
    *holder = (Holder){thread, wait->holder_link, wait->on.source == HOLDER_IN_MEMORY, false};
    if (wait->on.source == HOLDER_IN_MEMORY)
        return thread && thread->seen.settled && thread->entry.stacks_set == wait->holder_stack;
    int64_t since_sought = family->context->now - wait->sought_at;
    if (wait->on.source != HOLDER_OTHER_END || wait->on.is_endless || since_sought > LONGEST_UNSOUGHT ||
        since_sought >= (wait->sought_at - wait->since) / 2)
        return false;
    return !thread || other_process_still_serves(waiter, *holder);
}

/* Its owner has exited, or was left behind by a fork. A thread that is just born is not listed yet. */
static bool is_abandoned(WatchedThread *waiter)
{
    const Wait *wait = &waiter->wait.on;
    WatchedProcess *process = waiter->process;
    if (wait->source != HOLDER_IN_MEMORY || wait->is_shared)
        return false;
    bool is_contended = false;
    pid_t owner = futex_wait_read_owner(wait, memory_of(waiter), &is_contended);
    if (!owner || !is_contended || thread_with_inner_id(process, owner))
        return false;
    if (process->still)
        return inner_tid(waiter) > 0;
    bool was_so = waiter->wait.lost_owner == owner;
    waiter->wait.lost_owner = owner;
    return (was_so || (inner_tid(waiter) == waiter->probe.tid &&
                       proc_status_number(owner, "Tgid", 10) != (uint64_t)process->pid)) &&
           futex_wait_read_owner(wait, memory_of(waiter), &is_contended) == owner;
}

Holder holders_find(Family *family, WatchedThread *waiter)
{
    ThreadWait *wait = &waiter->wait;
    if (wait->on.source == HOLDER_OF_GIL) /* each stack came with its own thread's part in it */
        return known(find_gil_holder(waiter->process));
    Holder holder;
    if (waiter->still) { /* all is of one instant, and needs no proof */
        holder = holders_read(family, waiter);
        holder.is_gone = !holder.thread && is_abandoned(waiter);
        return holder;
    }
    if (recall(family, waiter, &holder))
        return holder;
    /* Each proof takes some system calls. One thread may hold thousands of locks. */
    if (wait->needs_proof && family->proofs >= MOST_PROOFS)
        return (Holder){0};
    wait->sought_at = family->context->now;
    wait->holder_pid = 0;
    holder = holders_read(family, waiter);
    if (holder.thread && wait->on.source == HOLDER_IN_RUNTIME)
        wakers_note_recorded(waiter);
    if (!holder.thread && is_abandoned(waiter))
        return (Holder){.is_gone = true};
    if (!holder.thread)
        holder = (Holder){wakers_find(waiter), LINK_WOKEN_BY, false, false};
    if (!holder.thread || (wait->on.kind == OBJECT_LOCK && !held_throughout(family, waiter, holder)) ||
        (wait->on.kind == OBJECT_FILE_LOCK && !has_not_run(holder.thread) &&
         (is_woken(waiter) || !has_not_run(waiter))))
        return (Holder){0};
    wait->holder_pid = holder.thread->process->pid;
    wait->holder_link = holder.link;
    wait->holder_tid = holder.thread->probe.tid;
    wait->holder_stack = holder.thread->entry.stacks_set;
    return holder;
}
