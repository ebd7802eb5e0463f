#include "sample/task_table.h"

#include "base/alloc.h"
#include "sample/task_writer.h"

enum { TRIES = 6, LARGEST_STACKS = 16 << 20, STAND_IN_ROUNDS = 1000 };

#define UNKNOWN_STACK UINT32_MAX

static void hold_modules(const Trace *trace, void (*act)(Module *))
{
    VECTOR_FOR_EACH (frame, trace)
        if (frame->kind == TRACE_NATIVE)
            act(frame->module);
}

static Trace stored_stack(const TaskTable *table, uint32_t id)
{
    return (Trace){(TraceFrame *)interner_bytes(&table->stacks, id),
                   interner_size(&table->stacks, id) / sizeof(TraceFrame), 0};
}

Trace task_table_stack(const TaskTable *table, const WatchedTask *task)
{
    static TraceFrame unknown = {.kind = TRACE_TRUNCATED};
    return task->stack == UNKNOWN_STACK ? (Trace){&unknown, 1, 0} : stored_stack(table, task->stack);
}

static void forget_stacks(TaskTable *table)
{
    for (uint32_t id = 0; id < table->stacks.entries.count; id++) {
        Trace trace = stored_stack(table, id);
        hold_modules(&trace, module_drop);
    }
    interner_deinit(&table->stacks);
}

/* `expected` says that it was there before, so that its absence needs confirming too. A stack without a root
 * is what a torn read most often gives, so having met it before proves nothing. */
static uint32_t read_confirmed(TaskTable *table, TaskMemory memory, uint64_t address, bool expected,
                               TaskReading *task)
{
    Trace *trace = &table->trace;
    uint64_t earlier = 0;
    for (int try = 0; try < TRIES; try++) {
        *task = (TaskReading){0};
        trace->count = 0;
        table->ops->read(table->self, try ? memory.direct : memory.cached, address, task, trace);
        if (task->state == TASK_TORN || (task->state == TASK_ABSENT && expected && !try))
            continue;
        uint32_t id = UNKNOWN_STACK;
        size_t size = trace->count * sizeof(TraceFrame);
        if (!size)
            return id;
        bool is_known = interner_find(&table->stacks, trace->items, size, &id);
        if (is_known && trace->items[trace->count - 1].kind != TRACE_TRUNCATED)
            return id;
        uint64_t hash = trace_hash(trace);
        if (hash == earlier) {
            if (!is_known)
                hold_modules(trace, module_hold);
            return interner_add(&table->stacks, trace->items, size);
        }
        earlier = hash;
    }
    task->state = TASK_TORN;
    return UNKNOWN_STACK;
}

void task_table_set_root(TaskTable *table, WatchedTask *task, uint64_t root)
{
    if (task->seen.root != root && map_find_pointer(&table->by_root, task->seen.root) == task)
        map_remove(&table->by_root, task->seen.root);
    task->seen.root = root;
    if (root)
        *map_insert(&table->by_root, root) = (uintptr_t)task;
}

static WatchedTask *add_task(TaskTable *table, uint64_t address)
{
    WatchedTask *task = xcalloc(1, sizeof *task);
    task->address = address;
    task->met_on = table->round;
    VECTOR_PUSH(&table->all, task);
    if (address)
        *map_insert(&table->by_address, address) = (uintptr_t)task;
    return task;
}

static void end_task(TaskTable *table, WatchedTask *task)
{
    task_table_set_root(table, task, 0);
    task->seen.state = TASK_ABSENT;
    if (map_find_pointer(&table->by_address, task->address) == task)
        map_remove(&table->by_address, task->address);
}

static void take_reading(TaskTable *table, WatchedTask *task, const TaskReading *seen, uint32_t stack)
{
    task->read_on = table->round;
    task->stack = stack;
    if (seen->state == TASK_TORN && task->seen.state) {
        task->seen.state = TASK_TORN;
        return;
    }
    uint64_t root = seen->root ? seen->root : task->seen.root;
    task_table_set_root(table, task, root);
    task->seen = *seen;
    task->seen.root = root;
}

/* `task` is the one that was at the address, or NULL. Returns whether that one is still there. */
static bool read_address(TaskTable *table, TaskMemory memory, uint64_t address, WatchedTask *task)
{
    TaskReading seen;
    uint32_t stack = read_confirmed(table, memory, address, task, &seen);
    bool is_same = task && seen.state && (seen.state == TASK_TORN || !strcmp(seen.name, task->seen.name));
    if (task && !is_same) {
        table->brief += table->round - task->met_on <= 1;
        end_task(table, task);
    }
    if (is_same)
        take_reading(table, task, &seen, stack);
    else if (seen.state && *seen.name && table->by_address.count < MOST_TASKS)
        take_reading(table, add_task(table, address), &seen, stack);
    return is_same;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp((*(WatchedTask *const *)left)->seen.name, (*(WatchedTask *const *)right)->seen.name);
}

bool task_table_read_all(TaskTable *table, WatchedProcess *process)
{
    Memory direct = process_memory(process);
    TaskMemory memory = {page_cache_refresh(&table->cache, direct), direct};
    if (interner_memory(&table->stacks) > LARGEST_STACKS)
        forget_stacks(table);
    table->round++;
    table->listed.count = 0;
    bool is_complete = table->ops->list(table->self, memory, MOST_TASKS, &table->listed);
    size_t known = table->all.count;
    VECTOR_FOR_EACH (address, &table->listed) /* first, since new ones are the likeliest to end */
        if (*address && !map_find(&table->by_address, *address))
            read_address(table, memory, *address, NULL);
    for (size_t i = 0; i < known; i++) {
        WatchedTask *task = table->all.items[i];
        task->host = NULL;
        task->has_no_sample = !task->address;
        if (task->address)
            read_address(table, memory, task->address, task);
    }
    if (table->all.count > known) /* which is the order that they are numbered in */
        qsort((void *)(table->all.items + known), table->all.count - known, sizeof(WatchedTask *),
              compare_names);
    return is_complete;
}

bool task_table_read_again(TaskTable *table, WatchedProcess *process, WatchedTask *task)
{
    Memory direct = process_memory(process);
    size_t count = table->all.count;
    bool is_there = read_address(table, (TaskMemory){direct, direct}, task->address, task);
    if (table->all.count > count) /* its successor belongs to the next round */
        table->all.items[count]->has_no_sample = true;
    return is_there;
}

WatchedTask *task_table_stand_in(TaskTable *table, pid_t tid)
{
    uint64_t *known = map_insert(&table->stand_ins, (uint64_t)tid);
    if (!*known) {
        WatchedTask *task = add_task(table, 0);
        task->seen = (TaskReading){.state = TASK_RUNNING, .name = "[unidentified task]"};
        task->stands_for = tid;
        *known = (uintptr_t)task;
    }
    WatchedTask *task = (WatchedTask *)(uintptr_t)*known;
    task->read_on = table->round;
    return task;
}

void task_table_drop_ended(TaskTable *table, WatchedProcess *process)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (entry, &table->all) {
        WatchedTask *task = *entry;
        if (!task->address && table->round - task->read_on > STAND_IN_ROUNDS) {
            map_remove(&table->stand_ins, (uint64_t)task->stands_for);
            task->seen.state = TASK_ABSENT;
        }
        if (task->seen.state) {
            table->all.items[kept++] = task;
        } else {
            write_task_gone(process, task);
            free(task);
        }
    }
    table->all.count = kept;
}

static void clear_table(TaskTable *table, WatchedProcess *process)
{
    VECTOR_FOR_EACH (task, &table->all) {
        write_task_gone(process, *task);
        free(*task);
    }
    if (table->self)
        table->ops->detach(table->self);
    forget_stacks(table);
    VECTOR_FREE(&table->all);
    VECTOR_FREE(&table->listed);
    VECTOR_FREE(&table->trace);
    map_deinit(&table->by_address);
    map_deinit(&table->by_root);
    map_deinit(&table->stand_ins);
    page_cache_deinit(&table->cache);
    *table = (TaskTable){0};
}

void task_tables_clear(WatchedProcess *process)
{
    for (size_t i = 0; i < TASK_KINDS; i++)
        clear_table(&process->tasks_sampled.tables[i], process);
    process->tasks_sampled.seek_interval = 0;
}
