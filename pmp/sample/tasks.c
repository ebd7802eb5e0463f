#include "sample/tasks.h"

#include <math.h>

#include "base/alloc.h"
#include "runtime/asyncio/asyncio.h"
#include "runtime/go/go.h"
#include "runtime/greenlet/greenlet.h"
#include "sample/task_hosts.h"
#include "sample/task_table.h"
#include "sample/task_writer.h"

/* A program may import its event loop at any time. Looking costs up to a millisecond. */
#define FIRST_SEEK_INTERVAL (20 * MILLISECOND)
#define LONGEST_SEEK_INTERVAL SECOND
#define LONGEST_UNASKED_INTERVAL (30 * SECOND)

/* A reading comes on every tick while it takes no more than the first share of one. A longer one costs ticks,
 * and then readings get only the second share of the time. */
#define SHARE_OF_A_TICK 0.5
#define SHARE_OF_THE_TIME 0.1
#define SMOOTHING 0.125

enum { FEW_TO_NOTICE = 64, BRIEF_ONE_IN = 2, FEWEST_BRIEF = 10 };

static const TaskOps *const kinds[TASK_KINDS] = {&asyncio_tasks, &greenlet_tasks, &go_tasks};

static void attach_table(WatchedProcess *process, TaskTable *table, const TaskOps *ops)
{
    SamplerContext *context = process->context;
    Error refusal;
    *refusal.message = '\0';
    table->ops = ops;
    table->self = ops->attach(&(TaskHost){process->runtime, process->space, context->unwinder},
                              process_memory(process), &refusal);
    table->is_refused = *refusal.message;
    if (table->is_refused && context->samples_tasks)
        journal_typed_note(context->journal, NOTE_INACCURACY, "The %s of %s are missing: %s.", ops->noun,
                           process->name, refusal.message);
}

/* Returns whether it was time to. */
static bool seek(WatchedProcess *process, bool at_once)
{
    ProcessTasks *tasks = &process->tasks_sampled;
    const SamplerContext *context = process->context;
    int64_t longest = context->samples_tasks ? LONGEST_SEEK_INTERVAL : LONGEST_UNASKED_INTERVAL;
    int64_t interval = tasks->seek_interval < longest ? tasks->seek_interval : longest;
    if (!at_once && context->now - tasks->sought_at < interval)
        return false;
    tasks->sought_at = context->now;
    tasks->seek_interval = interval ? 2 * interval : context->samples_tasks ? FIRST_SEEK_INTERVAL : SECOND;
    for (size_t i = 0; i < TASK_KINDS; i++)
        if (!tasks->tables[i].self && !tasks->tables[i].is_refused)
            attach_table(process, &tasks->tables[i], kinds[i]);
    return true;
}

/* A reading stands for every tick up to the next. The stride follows the cost slowly, so that it does not
 * depend on what the tasks are doing just then. */
static void fit_stride(TaskPace *pace, const SamplerContext *context)
{
    double cost = (double)pace->spent;
    pace->cost =
        pace->readings < 2 ? cost : pace->cost + SMOOTHING * (fmin(cost, 4 * pace->cost) - pace->cost);
    double ticks = pace->readings ? pace->cost * context->options->frequency / SECOND : 0;
    pace->due = context->ticks + (ticks <= SHARE_OF_A_TICK ? 1 : (uint64_t)ceil(ticks / SHARE_OF_THE_TIME));
    pace->readings++;
}

void tasks_begin_tick(Family *family)
{
    SamplerContext *context = family->context;
    TaskPace *pace = &family->task_pace;
    if (!context->samples_tasks)
        return;
    pace->ticks++;
    if (context->ticks < pace->due)
        return;
    VECTOR_FOR_EACH (member, &family->members)
        seek(*member, false);
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    VECTOR_FOR_EACH (member, &family->members) {
        ProcessTasks *tasks = &(*member)->tasks_sampled;
        for (TaskTable *table = tasks->tables; table < tasks->tables + TASK_KINDS; table++) {
            table->is_read = table->self;
            if (table->self && !task_table_read_all(table, *member))
                journal_typed_note_once(context->journal, NOTE_INACCURACY, &tasks->crowd_noted,
                                        "%s has over %d %s, and only that many are sampled.", (*member)->name,
                                        MOST_TASKS, table->ops->noun);
        }
    }
    pace->spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void write_table(TaskTable *table, WatchedProcess *process)
{
    task_hosts_match(table, process);
    task_table_drop_ended(table, process);
    VECTOR_FOR_EACH (entry, &table->all) {
        WatchedTask *task = *entry;
        Trace stack = task->host            ? (Trace){task->host->hosting.trace.items, task->own_frames, 0}
                      : task->has_no_sample ? (Trace){0}
                                            : task_table_stack(table, task);
        write_task(process, task, &stack);
    }
    VECTOR_FOR_EACH (task, &table->all)
        write_task_blame(process, table, *task);
}

void tasks_end_tick(Family *family)
{
    const SamplerContext *context = family->context;
    TaskPace *pace = &family->task_pace;
    if (!context->samples_tasks || context->ticks < pace->due)
        return;
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    VECTOR_FOR_EACH (member, &family->members) {
        TaskTable *tables = (*member)->tasks_sampled.tables;
        for (TaskTable *table = tables; table < tables + TASK_KINDS; table++) {
            if (table->is_read)
                write_table(table, *member);
            table->is_read = false;
            pace->brief += table->brief;
            table->brief = 0;
        }
    }
    pace->spent += clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    fit_stride(pace, context);
}

static bool has_tasks(TaskTable *table, WatchedProcess *process)
{
    if (!table->ops->lists_quickly)
        return process->tasks_sampled.was_in_greenlet;
    Memory memory = process_memory(process);
    Addresses listed = {0};
    table->ops->list(table->self, (TaskMemory){memory, memory}, FEW_TO_NOTICE, &listed);
    bool found = false;
    for (size_t i = 0; i < listed.count && !found; i++) {
        TaskReading task = {0};
        table->trace.count = 0;
        table->ops->read(table->self, memory, listed.items[i], &task, &table->trace);
        found = task.state;
    }
    VECTOR_FREE(&listed);
    return found;
}

static void notice_tasks(WatchedProcess *process, bool is_last)
{
    SamplerContext *context = process->context;
    if (context->samples_tasks || context->tasks_noted || context->options->everyone || process->gone ||
        !process->ticks || !seek(process, is_last))
        return;
    TaskTable *tables = process->tasks_sampled.tables;
    for (TaskTable *table = tables; table < tables + TASK_KINDS; table++)
        if (table->self && has_tasks(table, process))
            journal_note_once(
                context->journal, &context->tasks_noted,
                "%s has %s, which are on no thread's stack while they wait. Add --tasks to see them.",
                process->name, table->ops->noun);
}

void tasks_flush(WatchedProcess *process)
{
    TaskTable *tables = process->tasks_sampled.tables;
    for (TaskTable *table = tables; table < tables + TASK_KINDS; table++)
        VECTOR_FOR_EACH (task, &table->all)
            write_task_samples(process, *task);
    notice_tasks(process, false);
}

void tasks_finish(Family *family)
{
    const TaskPace *pace = &family->task_pace;
    VECTOR_FOR_EACH (member, &family->members)
        notice_tasks(*member, true);
    if (pace->brief >= FEWEST_BRIEF && pace->brief * BRIEF_ONE_IN >= pace->readings)
        journal_typed_note(family->context->journal, NOTE_INACCURACY,
                           "Many tasks are too brief to outlast a tick. A reading takes %.1f ms, and misses "
                           "those that start or end meanwhile. So tasks are counted too seldom, by about "
                           "that share of their length.",
                           fmax(pace->cost / MILLISECOND, 0.1));
    if (pace->readings * 10 < pace->ticks * 9)
        journal_note(family->context->journal,
                     "There were too many tasks to read on every tick, so they were read on %.0f%% of them. "
                     "Each reading counts until the next, so shares stay true.",
                     100 * (double)pace->readings / (double)pace->ticks);
}

void tasks_forget_stacks(WatchedProcess *process)
{
    TaskTable *tables = process->tasks_sampled.tables;
    for (TaskTable *table = tables; table < tables + TASK_KINDS; table++)
        VECTOR_FOR_EACH (task, &table->all)
            (*task)->entry.stack_hash = 0;
}
