#include "sample/task_writer.h"

#include "sample/journal_writer.h"

enum { LONGEST_CHAIN = 16 };

void write_task_samples(WatchedProcess *process, WatchedTask *task)
{
    TaskEntry *entry = &task->entry;
    if (entry->has_stack && process->ticks > entry->counted_to)
        write_sample_count(process, entry->key, process->ticks - entry->counted_to, process->ticks);
    entry->counted_to = process->ticks;
}

static void write_new_task(WatchedProcess *process, WatchedTask *task)
{
    Journal *journal = process->context->journal;
    int32_t *last_number = &process->tasks_sampled.last_number;
    task->entry.key = ++process->context->last_key;
    Event *event = journal_add(journal, EVENT_THREAD, task->entry.key);
    event->thread.process = process->entry.key;
    event->thread.is_task = true;
    event->thread.name = journal_copy_text(journal, task->seen.name);
    event->thread.tid = task->entry.number = task->seen.number ? task->seen.number
                                             : task->address   ? (*last_number = *last_number % INT32_MAX + 1)
                                                               : 0;
}

static uint64_t hash_situation(const WatchedTask *task, const Trace *stack)
{
    const WatchedThread *host = task->host;
    uint64_t hash = trace_hash(stack);
    if (host)
        return hash_number(hash + host->entry.key + hash_number(host->entry.stacks_set)) +
               host->entry.blame_hash + host->entry.is_asleep;
    return hash_number(hash + task->seen.state) + (uintptr_t)task->seen.wait;
}

void write_task(WatchedProcess *process, WatchedTask *task, const Trace *stack)
{
    Journal *journal = process->context->journal;
    TaskEntry *entry = &task->entry;
    bool has_sample = !task->has_no_sample && !task->seen.is_internal && task->seen.state;
    uint64_t hash = has_sample ? hash_situation(task, stack) : 0;
    if (has_sample == entry->has_stack && hash == entry->stack_hash)
        return;
    write_task_samples(process, task);
    entry->has_stack = has_sample;
    entry->stack_hash = hash;
    entry->blame_hash = 0;
    if (!has_sample)
        return;
    if (!entry->key)
        write_new_task(process, task);
    bool is_parked = !task->host && task->seen.state == TASK_PARKED;
    Event *event = journal_add(journal, EVENT_STACK, entry->key);
    event->stack.frames = journal_copy(journal, stack->items, stack->count * sizeof *stack->items);
    event->stack.depth = stack->count;
    event->stack.state = is_parked                       ? STATE_WAITING
                         : task->seen.state == TASK_TORN ? STATE_UNKNOWN
                                                         : STATE_RUNNING;
    event->stack.wait = is_parked && task->seen.wait ? journal_copy_text(journal, task->seen.wait) : "";
    if (task->host)
        journal_add(journal, EVENT_HOSTED, entry->key)->host = task->host->entry.key;
    else if (is_parked)
        journal_add(journal, EVENT_OBJECT, entry->key)->object.traced = journal_copy(
            journal, &(TraceObject){.kind = task->seen.object_kind, .label = ""}, sizeof(TraceObject));
    else if (task->seen.state == TASK_READY)
        journal_add(journal, EVENT_WOKEN, entry->key);
}

static const WatchedTask *awaited_by(const TaskTable *table, const WatchedTask *task)
{
    if (task->host || task->seen.state != TASK_PARKED || !task->seen.awaited)
        return NULL;
    const WatchedTask *awaited = map_find_pointer(&table->by_address, task->seen.awaited);
    return awaited && awaited->entry.has_stack ? awaited : NULL;
}

void write_task_blame(WatchedProcess *process, const TaskTable *table, WatchedTask *task)
{
    BlameLink links[LONGEST_CHAIN];
    size_t count = 0;
    uint64_t hash = 0;
    const WatchedTask *first = awaited_by(table, task);
    for (const WatchedTask *next = first; next && count < LONGEST_CHAIN; next = awaited_by(table, next)) {
        bool is_repeat = next == task;
        for (size_t i = 0; i < count; i++)
            is_repeat |= links[i].thread == next->entry.key;
        if (is_repeat)
            break;
        links[count++] = (BlameLink){next->entry.key, LINK_BLOCKED_BY};
        hash = hash_number(hash + next->entry.key) + next->entry.stack_hash;
    }
    if (hash == task->entry.blame_hash || !task->entry.has_stack)
        return;
    Journal *journal = process->context->journal;
    write_task_samples(process, task);
    journal_add(journal, EVENT_BLAME, task->entry.key)->blame =
        (Blame){.links = journal_copy(journal, links, count * sizeof *links),
                .count = count,
                .holder = count ? first->entry.number : 0};
    task->entry.blame_hash = hash;
}

void write_task_gone(WatchedProcess *process, WatchedTask *task)
{
    write_task_samples(process, task);
    if (task->entry.key)
        journal_add(process->context->journal, EVENT_THREAD_GONE, task->entry.key);
}
