#include "sample/deadlock.h"

#include <signal.h>
#include <unistd.h>

#include "sample/holders.h"
#include "sample/journal_writer.h"

/* For a thread that is known to wake and sleep again at once. */
#define LONGEST_STIR (5 * MILLISECOND)
#define LONGEST_FIRST_STIR (50 * MILLISECOND) /* there may be no second tick */
enum { STIR_POLL_MICROSECONDS = 50 };

static WatchedThread *next_of(const WatchedThread *thread)
{
    return thread_is_waiting(thread) && thread->wait.on.is_endless && thread->blame.is_sole
               ? thread->blame.holder
               : NULL;
}

/* A waiter for the GIL wakes to ask for it again, and a pause wakes its thread. */
static bool stirs(const WatchedThread *thread)
{
    return thread->wait.on.kind == OBJECT_GIL || thread->pauses.paused_asleep;
}

static bool is_in_its_wait(WatchedThread *thread, int64_t deadline)
{
    const Wait *wait = &thread->wait.on;
    for (;; usleep(STIR_POLL_MICROSECONDS)) {
        Syscall call;
        Progress *progress = &thread->blame.progress;
        if (thread_probe_progress(&thread->probe, progress) &&
            thread_probe_call(&thread->probe, &call) == FOUND_ASLEEP) {
            /* A condition variable, such as the GIL's, alternates between two neighbouring futexes. */
            if (!stirs(thread))
                return progress_equal(*progress, thread->seen.progress);
            if (call.number != SYSCALL_NONE && (!wait->futex || call.arguments[0] >> 3 == wait->futex >> 3))
                return true;
        }
        if (!stirs(thread) || clock_now() > deadline)
            return false;
    }
}

static bool has_slept_on(WatchedThread *thread)
{
    Progress progress;
    return thread->wait.on.kind == OBJECT_GIL ||
           (thread_probe_call(&thread->probe, &(Syscall){0}) == FOUND_ASLEEP &&
            thread_probe_progress(&thread->probe, &progress) &&
            progress_equal(progress, thread->blame.progress));
}

/* A wait for a file's lock, a child or a pipe takes no timeout, so programs set an alarm. */
static bool may_have_alarm(const WatchedThread *thread)
{
    return !thread->wait.on.futex && proc_status_number(thread->probe.tid, "SigCgt", 16) >> (SIGALRM - 1) & 1;
}

static bool is_confirmed(Family *family, const ThreadList *cycle)
{
    VECTOR_FOR_EACH (member, cycle)
        if (may_have_alarm(*member))
            return false;
    int64_t deadline = clock_now() + (family->context->ticks ? LONGEST_STIR : LONGEST_FIRST_STIR);
    VECTOR_FOR_EACH (member, cycle)
        if ((*member)->wait.on.kind != OBJECT_GIL && !is_in_its_wait(*member, deadline))
            return false;
    VECTOR_FOR_EACH (member, cycle)
        if (((*member)->wait.on.kind == OBJECT_GIL && !is_in_its_wait(*member, deadline)) ||
            holders_read(family, *member).thread != (*member)->blame.holder)
            return false;
    VECTOR_FOR_EACH (member, cycle)
        if (!has_slept_on(*member))
            return false;
    return true;
}

static bool is_known(const ThreadList *cycle)
{
    VECTOR_FOR_EACH (member, cycle)
        if (!(*member)->wait.is_deadlocked && (*member)->wait.on.kind != OBJECT_GIL)
            return false;
    return true;
}

static void judge_cycle(Family *family, WatchedThread *start)
{
    ThreadList cycle = {0};
    WatchedThread *first = start; /* the lowest id, so that one cycle always reads the same */
    for (WatchedThread *thread = next_of(start); thread != start; thread = next_of(thread))
        first = thread->probe.tid < first->probe.tid ? thread : first;
    for (WatchedThread *thread = first; !cycle.count || thread != first; thread = next_of(thread))
        VECTOR_PUSH(&cycle, thread);
    bool was_known = is_known(&cycle);
    if (was_known || start->still || is_confirmed(family, &cycle)) {
        VECTOR_FOR_EACH (member, &cycle) {
            (*member)->wait.is_deadlocked = true;
            (*member)->blame.role = DEADLOCK_MEMBER;
        }
        if (!was_known)
            write_deadlock(&cycle);
    }
    VECTOR_FREE(&cycle);
}

/* Each waiter has one holder, so a walk from each, up to a thread that has been met, visits each once. */
void deadlock_find(Family *family, const ThreadList *waiters)
{
    for (size_t walk = 1; walk <= waiters->count; walk++) {
        WatchedThread *start = waiters->items[walk - 1], *end = start;
        for (; next_of(end) && !end->blame.walk; end = next_of(end))
            end->blame.walk = walk;
        if (next_of(end) && end->blame.walk == walk)
            judge_cycle(family, end);
        for (WatchedThread *thread = start;
             end->blame.role && end->blame.role != DEADLOCK_ABANDONED && thread != end;
             thread = next_of(thread))
            thread->blame.role = DEADLOCK_VICTIM;
    }
}
