#include "sample/task_hosts.h"

#include "sample/task_table.h"

static bool has_places(const WatchedThread *thread)
{
    const ThreadHosting *hosting = &thread->hosting;
    return hosting->trace.count && hosting->places_hash == thread->entry.trace_hash && !thread->gone;
}

static size_t count_own_frames(const TaskTable *table, const WatchedThread *thread)
{
    return table->ops->count_own_frames(table->self, &thread->hosting.trace, thread->hosting.places.items);
}

static void credit(WatchedTask *task, WatchedThread *thread, size_t frames)
{
    task->host = thread;
    task->own_frames = frames;
    task->has_no_sample = false;
}

/* A brief task may have ended since it was read, and another taken over its root. If the thread's capture is
 * late, its last one serves for a task that runs now. */
static WatchedTask *find_task(TaskTable *table, WatchedThread *thread, size_t index)
{
    uint64_t root = thread->hosting.places.items[index].address;
    WatchedTask *task = map_find_pointer(&table->by_root, root);
    if (!task || task->host)
        return NULL;
    if (!thread_has_present_stack(thread))
        return task->seen.state == TASK_RUNNING ? task : NULL;
    bool is_new = thread->hosting.credited_stack != thread->entry.stacks_set;
    return !is_new || (task_table_read_again(table, thread->process, task) && task->seen.root == root) ? task
                                                                                                       : NULL;
}

/* Returns whether the thread runs a task that is not known. An eager task starts inside the one that makes
 * it, and the innermost gets the thread. */
static bool match_thread(TaskTable *table, WatchedThread *thread)
{
    size_t count = thread->hosting.trace.count;
    bool is_matched = false;
    for (size_t step = 0; step < count && !is_matched; step++) {
        size_t index = table->ops->shares_stack ? step : count - 1 - step;
        WatchedTask *task = find_task(table, thread, index);
        if (task)
            credit(task, thread, table->ops->shares_stack ? index + 1 : count);
        is_matched = task;
    }
    thread->hosting.credited_stack = is_matched ? thread->entry.stacks_set : 0;
    return !is_matched && thread_has_present_stack(thread) && count_own_frames(table, thread);
}

/* The outermost frame of the runtime's, which is where a task without a known root begins. */
static uint64_t find_root(const WatchedThread *thread, size_t own)
{
    while (own && thread->hosting.trace.items[own - 1].kind != TRACE_RUNTIME)
        own--;
    return own ? thread->hosting.places.items[own - 1].address : 0;
}

void task_hosts_match(TaskTable *table, WatchedProcess *process)
{
    ThreadList strangers = {0};
    VECTOR_FOR_EACH (thread, &process->threads)
        if (has_places(*thread) && match_thread(table, *thread))
            VECTOR_PUSH(&strangers, *thread);
    VECTOR(WatchedTask *) unseen = {0};
    for (size_t i = 0, count = table->all.count; i < count; i++) {
        WatchedTask *task = table->all.items[i];
        if (task->seen.state == TASK_RUNNING && !task->host && !task->has_no_sample &&
            task_table_read_again(table, process, task) && task->seen.state == TASK_RUNNING)
            VECTOR_PUSH(&unseen, task);
    }
    /* One that ran before and after the capture, with no root to go by, is what the only candidate ran. */
    if (strangers.count == 1 && unseen.count == 1 && !unseen.items[0]->seen.root) {
        size_t own = count_own_frames(table, strangers.items[0]);
        credit(unseen.items[0], strangers.items[0], own);
        task_table_set_root(table, unseen.items[0], find_root(strangers.items[0], own));
        strangers.count = 0;
    }
    for (size_t i = 0; i < strangers.count; i++) {
        WatchedThread *thread = strangers.items[i];
        credit(task_table_stand_in(table, thread->probe.tid), thread, count_own_frames(table, thread));
        if (i < unseen.count)
            unseen.items[i]->has_no_sample = true;
    }
    VECTOR_FREE(&strangers);
    VECTOR_FREE(&unseen);
}
