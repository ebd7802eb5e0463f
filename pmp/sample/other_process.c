#include "sample/other_process.h"

/* It can do nothing until another thread of its process wakes it. */
static bool is_inert(const WatchedThread *thread)
{
    const Wait *wait = &thread->wait.on;
    return thread_is_waiting(thread) && wait->futex && !wait->has_timeout &&
           (!wait->is_shared || wait->kind == OBJECT_THREAD);
}

static bool waits_for_its_own(const WatchedThread *thread)
{
    return thread_is_waiting(thread) &&
           (thread->wait.on.kind == OBJECT_CONDITION || thread->wait.on.kind == OBJECT_THREAD);
}

/* A file, a pipe or an exit is the whole process's. Its thread is the only one that is not waiting for the
 * others, or else the one that last waited on that descriptor. */
static Holder choose_thread(WatchedProcess *process, ObjectKind kind, uint64_t descriptor)
{
    WatchedThread *busy = NULL, *user = NULL;
    size_t busy_count = 0, user_count = 0, inert_count = 0;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        inert_count += is_inert(thread);
        if (waits_for_its_own(thread) || (process->threads.count > 1 && !thread->entry.key))
            continue;
        busy = thread;
        busy_count++;
        if (descriptor && thread->wait.last_descriptor == descriptor) {
            user = thread;
            user_count++;
        }
    }
    if (process->threads.count == 1)
        return (Holder){process->threads.items[0], LINK_BLOCKED_BY, true, false};
    if (busy_count == 1 && inert_count - is_inert(busy) + 1 == process->threads.count)
        return (Holder){busy, LINK_BLOCKED_BY, true, false};
    if (user_count == 1)
        return (Holder){user, busy_count == 1 ? LINK_BLOCKED_BY : LINK_WOKEN_BY, false, false};
    /* A thread that rests until a timeout may well hold a file's lock. */
    return busy_count == 1 && kind != OBJECT_FILE_LOCK ? (Holder){busy, LINK_WOKEN_BY, false, false}
                                                       : (Holder){0};
}

static bool stands_in_the_way(const WatchedThread *waiter, const OpenFile *file)
{
    const Wait *wait = &waiter->wait.on;
    if (wait->source == HOLDER_OF_FILE)
        return file->pid != waiter->process->pid && file_lock_is_held(file->pid, file->fd, &wait->file_lock);
    return open_file_is_there(file, wait->writes ? S_IRUSR : S_IWUSR);
}

/* Of several that hold a file's lock, any is in the way. Of several at a pipe's end, none need be. */
static Holder search_open_files(const Family *family, const WatchedThread *waiter, bool *is_open)
{
    enum { MOST_CHECKED = 64 };
    const Wait *wait = &waiter->wait.on;
    const OpenFile *files = NULL;
    size_t count = open_files_find(&family->open_files, wait->other_end, &files), holders = 0;
    pid_t pid = 0;
    for (size_t i = 0; i < count && i < MOST_CHECKED && holders < 2; i++) {
        if (files[i].pid != pid && stands_in_the_way(waiter, &files[i]) && !holders++)
            pid = files[i].pid;
    }
    *is_open = holders;
    WatchedProcess *process = map_find_pointer(&family->pids, (uint64_t)pid);
    bool is_alone = holders == 1 && count <= MOST_CHECKED;
    if (!process || process == waiter->process || (!is_alone && wait->source != HOLDER_OF_FILE))
        return (Holder){0};
    Holder holder = choose_thread(process, wait->kind, wait->other_end);
    holder.is_sole &= is_alone;
    if (holder.thread && wait->is_named_pipe)
        holder.link = LINK_WOKEN_BY;
    return holder;
}

Holder other_process_find(Family *family, const WatchedThread *waiter)
{
    if (waiter->wait.on.source == HOLDER_CHILD) {
        WatchedProcess *child = map_find_pointer(&family->pids, (uint64_t)waiter->wait.on.child);
        return child ? choose_thread(child, OBJECT_CHILD, 0) : (Holder){0};
    }
    bool is_open = false;
    Holder holder = family->members.count > 1 ? search_open_files(family, waiter, &is_open) : (Holder){0};
    /* The longer that it has waited in vain, the rarer the listings for its sake. */
    int64_t now = family->context->now, listed_at = family->open_files.listed_at;
    if (is_open || family->members.count == 1 || now - listed_at < listed_at - waiter->wait.since)
        return holder;
    PidList pids = {0};
    VECTOR_FOR_EACH (member, &family->members)
        VECTOR_PUSH(&pids, (*member)->pid);
    if (open_files_list(&family->open_files, &pids))
        holder = search_open_files(family, waiter, &is_open);
    VECTOR_FREE(&pids);
    return holder;
}

bool other_process_still_serves(const WatchedThread *waiter, Holder holder)
{
    return holder.link == LINK_WOKEN_BY ? holder.thread->wait.last_descriptor == waiter->wait.on.other_end
                                        : !waits_for_its_own(holder.thread);
}
