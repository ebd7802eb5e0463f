#include "sample/wakers.h"

#include <errno.h>

#include "base/alloc.h"

#define LONGEST_LESSON (3 * SECOND)
#define WAKER_TRUSTED (30 * SECOND)
#define LOCK_FORGOTTEN (2 * SECOND)
#define BETWEEN_WATCHPOINTS (200 * MILLISECOND)

/* A thread that has written more lately may be on its way to sleep. */
#define CONTENDER_SETTLES (100 * MICROSECOND)

enum {
    MOST_THREADS = 128, /* each needs a watchpoint of its own */
    MOST_WRITES = 2000, /* a second, of some microseconds each */
    NEEDS_BEFORE_WATCH = 3,
    WAKES_OF_A_LESSON = 4,
};

static WatchedWord *find_word(WatchedProcess *process, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(process->wakers.words); i++)
        if (process->wakers.words[i].address == address)
            return &process->wakers.words[i];
    return NULL;
}

void wakers_note_need(const WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    const SamplerContext *context = process->context;
    const Wait *wait = &thread->wait.on;
    bool is_lock = wait->kind == OBJECT_LOCK;
    /* A condition with a timeout is mostly a timer. --count may need all the debug registers. */
    if (!wait->word || wait->source == HOLDER_IN_MEMORY || (!is_lock && wait->has_timeout) ||
        !context->has_copies || context->options->counted_count || process->threads.count > MOST_THREADS)
        return;
    WatchedWord *word = find_word(process, wait->word);
    for (WatchedWord *spare = process->wakers.words;
         !word && spare < process->wakers.words + MOST_WATCHED_WORDS; spare++)
        if (spare != process->wakers.watched && context->now >= spare->settled_until &&
            context->now - spare->needed_at > LOCK_FORGOTTEN)
            *(word = spare) = (WatchedWord){.address = wait->word, .is_lock = is_lock};
    if (word) {
        word->needs++;
        word->needed_at = context->now;
        process->wakers.is_needed = true;
    }
}

static void stop_watching(WatchedProcess *process, int64_t settled_for)
{
    ProcessWakers *wakers = &process->wakers;
    VECTOR_FOR_EACH (thread, &process->threads)
        watchpoint_clear(&(*thread)->writes.watchpoint);
    wakers->watched->settled_until = process->context->now + settled_for;
    wakers->watched->needs = 0;
    wakers->watched = NULL;
    wakers->since = process->context->now;
}

/* A watchpoint also adds to each context switch, so threads that switch all the time are spared. */
static bool watch_every_thread(WatchedProcess *process)
{
    bool any_new = false;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        if (thread->brevity.runs_briefly)
            return false;
        if (thread->writes.watchpoint.ring.control)
            continue;
        if (watchpoint_set(&thread->writes.watchpoint, thread->probe.tid, process->wakers.watched->address))
            any_new = true;
        else if (errno != ESRCH)
            return false;
    }
    /* A newcomer may have written unseen. */
    for (size_t i = 0; any_new && i < process->threads.count; i++) {
        process->threads.items[i]->writes.last = 0;
        process->threads.items[i]->writes.count = 0;
    }
    return process->threads.count <= MOST_THREADS;
}

static bool collect_writes(WatchedProcess *process)
{
    ProcessWakers *wakers = &process->wakers;
    int64_t now = process->context->now;
    VECTOR_FOR_EACH (entry, &process->threads) {
        ThreadWrites *writes = &(*entry)->writes;
        int count =
            writes->watchpoint.ring.control ? watchpoint_collect(&writes->watchpoint, &writes->last) : 0;
        if (count < 0)
            return false;
        writes->count += (unsigned)count;
        wakers->paid_at = (wakers->paid_at > now ? wakers->paid_at : now) + count * (SECOND / MOST_WRITES);
        if ((*entry)->wait.on.word == wakers->watched->address)
            writes->awaited_word = wakers->watched->address;
    }
    return wakers->paid_at - now < SECOND / 4;
}

/* Returns whether the lesson is over. */
static bool learn_waker(WatchedProcess *process)
{
    WatchedWord *word = process->wakers.watched;
    const WatchedThread *waker = NULL;
    size_t writers = 0;
    VECTOR_FOR_EACH (entry, &process->threads) {
        if ((*entry)->writes.count && (*entry)->writes.awaited_word != word->address) {
            waker = *entry;
            writers++;
        }
    }
    word->waker = writers == 1 && waker->writes.count >= WAKES_OF_A_LESSON ? waker->probe.tid : 0;
    return word->waker || process->context->now - process->wakers.since > LONGEST_LESSON;
}

static WatchedWord *most_needed(WatchedProcess *process)
{
    int64_t now = process->context->now;
    WatchedWord *best = NULL;
    for (WatchedWord *word = process->wakers.words; word < process->wakers.words + MOST_WATCHED_WORDS; word++)
        if (word->needs >= NEEDS_BEFORE_WATCH && now >= word->settled_until &&
            now - word->needed_at < LOCK_FORGOTTEN &&
            (!best || word->is_lock > best->is_lock ||
             (word->is_lock == best->is_lock && word->needs > best->needs)))
            best = word;
    return best;
}

bool wakers_follow(WatchedProcess *process)
{
    ProcessWakers *wakers = &process->wakers;
    int64_t now = process->context->now;
    if (!wakers->is_needed)
        return false;
    WatchedWord *best = most_needed(process);
    if (wakers->watched && best != wakers->watched &&
        (wakers->watched->is_lock ? !best || best->needs > 2 * wakers->watched->needs
                                  : best && best->is_lock))
        stop_watching(process, 0);
    if (!wakers->watched && best && now - wakers->since > BETWEEN_WATCHPOINTS) {
        wakers->watched = best;
        wakers->since = now;
        wakers->paid_at = 0;
    }
    WatchedWord *word = wakers->watched;
    wakers->is_needed = word || best;
    if (!word)
        return false;
    if (!collect_writes(process) || !watch_every_thread(process) || (!word->is_lock && learn_waker(process)))
        stop_watching(process, WAKER_TRUSTED);
    return word->waker;
}

static WatchedThread *last_writer(const WatchedProcess *process, uint64_t address)
{
    WatchedThread *last = NULL;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        bool contends = thread->wait.on.word == address && thread->wait.stack == thread->entry.stacks_set;
        if (!contends && thread->writes.last > (last ? last->writes.last : 0))
            last = thread;
    }
    return last && last->writes.last < process->context->now - CONTENDER_SETTLES ? last : NULL;
}

WatchedThread *wakers_find(const WatchedThread *waiter)
{
    WatchedProcess *process = waiter->process;
    const WatchedWord *word = waiter->wait.on.word ? find_word(process, waiter->wait.on.word) : NULL;
    if (!word)
        return NULL;
    if (word->is_lock)
        return word == process->wakers.watched ? last_writer(process, word->address) : NULL;
    WatchedThread *waker = map_find_pointer(&process->tids, (uint64_t)word->waker);
    return waker != waiter && process->context->now < word->settled_until + LONGEST_LESSON ? waker : NULL;
}
