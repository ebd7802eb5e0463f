#include "sample/blame.h"

#include "base/alloc.h"
#include "sample/deadlock.h"
#include "sample/holders.h"
#include "sample/journal_writer.h"
#include "sample/waits.h"
#include "sample/wakers.h"

#define CONTENDER_REMEMBERED (2 * SECOND)
#define LONGEST_UNCHECKED (200 * MILLISECOND) /* while no thread moves */

enum { LONGEST_CHAIN = 16 };

void blame_begin_tick(Family *family)
{
    VECTOR_FOR_EACH (member, &family->members)
        holders_prepare(*member);
}

static int compare_objects(const WatchedThread *left, const WatchedThread *right)
{
    const Wait *a = &left->wait.on, *b = &right->wait.on;
    const uint64_t keys[2][4] = {{(uint64_t)left->process->pid, a->kind, a->identity, a->writes},
                                 {(uint64_t)right->process->pid, b->kind, b->identity, b->writes}};
    int order = memcmp(keys[0], keys[1], sizeof keys[0]);
    /* Each range of a file has its own holder. */
    return order || a->kind != OBJECT_FILE_LOCK ? order : left->probe.tid - right->probe.tid;
}

static int compare_waiters(const void *left_entry, const void *right_entry)
{
    const WatchedThread *left = *(WatchedThread *const *)left_entry,
                        *right = *(WatchedThread *const *)right_entry;
    int order = compare_objects(left, right);
    return order ? order : (left->wait.since > right->wait.since) - (left->wait.since < right->wait.since);
}

/* By object, the earliest first. */
static void list_waiters(Family *family)
{
    ThreadList *waiters = &family->waiters;
    waiters->count = 0;
    VECTOR_FOR_EACH (member, &family->members) {
        VECTOR_FOR_EACH (entry, &(*member)->waits.listed) {
            WatchedThread *thread = *entry;
            thread->blame = (ThreadBlame){0};
            if (thread_is_waiting(thread))
                VECTOR_PUSH(waiters, thread);
        }
    }
    if (waiters->count)
        qsort((void *)waiters->items, waiters->count, sizeof(WatchedThread *), compare_waiters);
}

static bool is_held(ObjectKind kind)
{
    return kind == OBJECT_LOCK || kind == OBJECT_FILE_LOCK || kind == OBJECT_GIL || kind == OBJECT_PEER ||
           kind == OBJECT_CHILD;
}

static void find_holders(Family *family)
{
    Holder holder = {0};
    family->proofs = 0;
    for (size_t i = 0; i < family->waiters.count; i++) {
        WatchedThread *waiter = family->waiters.items[i];
        if (!i || compare_objects(family->waiters.items[i - 1], waiter))
            holder = holders_find(family, waiter);
        waiter->blame.holder = holder.thread;
        waiter->blame.link = holder.link;
        waiter->blame.is_sole = holder.is_sole;
        waiter->blame.role = holder.is_gone ? DEADLOCK_ABANDONED : DEADLOCK_NONE;
        if (!holder.thread)
            continue;
        if (!holder.thread->wait.is_listed)
            holder.thread->blame = (ThreadBlame){0};
        thread_list_for_blame(holder.thread);
        holder.thread->blame.holds_up |= is_held(waiter->wait.on.kind) && thread_is_asleep(holder.thread) &&
                                         holder.thread->wait.on.kind != OBJECT_CLIENT;
    }
}

/* It ends before a thread would come twice, and at one whose stack has yet to arrive. */
static size_t follow_chain(const WatchedThread *waiter, BlameLink links[LONGEST_CHAIN], uint64_t *hash)
{
    size_t count = 0;
    for (const WatchedThread *thread = waiter; count < LONGEST_CHAIN && thread->blame.holder;
         thread = thread->blame.holder) {
        const WatchedThread *holder = thread->blame.holder;
        bool is_repeat = holder == waiter;
        for (size_t i = 0; i < count; i++)
            is_repeat |= links[i].thread == holder->entry.key;
        if (is_repeat)
            break;
        bool has_stack = thread_has_present_stack(holder);
        links[count++] = (BlameLink){has_stack ? holder->entry.key : 0, thread->blame.link};
        *hash = hash_number(*hash + (has_stack ? holder->entry.trace_hash : 0)) + thread->blame.link;
        if (!has_stack)
            break;
    }
    return count;
}

static void write_changes(WatchedThread *thread)
{
    BlameLink links[LONGEST_CHAIN];
    Blame blame = {.links = links,
                   .holder = thread->blame.holder ? thread->blame.holder->probe.tid : 0,
                   .holds_up = thread->blame.holds_up,
                   .role = thread->blame.role};
    uint64_t hash = (uint64_t)blame.holder << 3 | blame.role << 1 | blame.holds_up;
    blame.count = follow_chain(thread, links, &hash);
    if (hash != thread->entry.blame_hash && thread_is_asleep(thread))
        write_blame(thread, &blame, hash);
}

static bool is_of_interest(WatchedThread *thread)
{
    ThreadWait *wait = &thread->wait;
    if (thread_is_waiting(thread) && wait->on.kind == OBJECT_LOCK)
        wait->contended_at = thread->process->context->now;
    else if (thread->process->context->now - wait->contended_at > CONTENDER_REMEMBERED)
        wait->contended_at = 0;
    return wait->contended_at || thread->blame.holder || thread->blame.holds_up ||
           thread->entry.gil == GIL_HELD ||
           (thread_is_waiting(thread) && (wait->on.source != HOLDER_UNRECORDED || wait->on.is_provisional));
}

static void prune(WatchedProcess *process)
{
    ThreadList *listed = &process->waits.listed;
    size_t kept = 0;
    VECTOR_FOR_EACH (thread, listed) {
        waits_retry(*thread);
        (*thread)->wait.is_listed = is_of_interest(*thread);
        if ((*thread)->wait.is_listed)
            listed->items[kept++] = *thread;
    }
    listed->count = kept;
}

void blame_end_tick(Family *family)
{
    const SamplerContext *context = family->context;
    bool has_news = context->stacks_written != family->blamed_at_stack ||
                    context->now - family->blamed_at > LONGEST_UNCHECKED;
    VECTOR_FOR_EACH (member, &family->members) {
        if ((*member)->still || !wakers_follow(*member))
            continue;
        has_news = true;
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if (thread_is_waiting(*thread) && wakers_find(*thread))
                thread_list_for_blame(*thread);
    }
    if (!has_news)
        return;
    list_waiters(family);
    find_holders(family);
    deadlock_find(family, &family->waiters);
    VECTOR_FOR_EACH (member, &family->members)
        VECTOR_FOR_EACH (thread, &(*member)->waits.listed)
            write_changes(*thread);
    VECTOR_FOR_EACH (member, &family->members)
        prune(*member);
    family->blamed_at_stack = context->stacks_written;
    family->blamed_at = context->now;
}
