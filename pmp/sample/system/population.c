#include "sample/system/population.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sample/exec_watch.h"
#include "sample/identity.h"
#include "sample/journal_writer.h"
#include "sample/lifecycle.h"
#include "sample/runtimes.h"

#define RAN_LATELY SECOND

void population_init(Population *population, SamplerContext *context)
{
    *population = (Population){
        .context = context, .files = recorded_files_create(context->modules), .seed = (uint64_t)clock_now()};
}

/* The id may be a newer one's by now. */
static void unlist(Map *map, pid_t id, const void *entry)
{
    if (map_find_pointer(map, (uint64_t)id) == entry)
        map_remove(map, (uint64_t)id);
}

Resident *population_find_process(const Population *population, pid_t pid)
{
    return map_find_pointer(&population->by_pid, (uint64_t)pid);
}

Task *population_find(const Population *population, pid_t pid, pid_t tid)
{
    Task *task = map_find_pointer(&population->by_tid, (uint64_t)tid);
    return task && task->resident->pid == pid ? task : NULL;
}

static void set_name(char name[THREAD_NAME_SIZE], const char *text)
{
    snprintf(name, THREAD_NAME_SIZE, "%s", text);
}

static void read_name(char name[THREAD_NAME_SIZE], pid_t tid)
{
    char *text = proc_name(tid);
    set_name(name, text ? text : "[unknown]");
    free(text);
}

static void mark_exited(Population *population, Task *task, int64_t time)
{
    if (!task->exited_at)
        task->exited_at = time;
    unlist(&population->by_tid, task->tid, task);
}

/* It takes the place of any process that had its id, as after an exec. */
static Resident *add_process(Population *population, pid_t pid)
{
    Resident *resident = xmalloc(sizeof *resident);
    *resident = (Resident){.pid = pid, .known_since = clock_now(), .first_tick = population->ticks};
    const Resident *former = population_find_process(population, pid);
    for (size_t i = 0; former && i < former->tasks.count; i++)
        mark_exited(population, former->tasks.items[i], resident->known_since);
    *map_insert(&population->by_pid, (uint64_t)pid) = (uintptr_t)resident;
    VECTOR_PUSH(&population->residents, resident);
    return resident;
}

static Task *add_task(Population *population, Resident *resident, pid_t tid)
{
    Task *former = map_find_pointer(&population->by_tid, (uint64_t)tid);
    if (former)
        mark_exited(population, former, clock_now());
    Task *task = xmalloc(sizeof *task);
    *task = (Task){.resident = resident, .tid = tid};
    meter_start(&task->meter, (int64_t)(SECOND / population->context->options->frequency),
                population->seed++);
    *map_insert(&population->by_tid, (uint64_t)tid) = (uintptr_t)task;
    VECTOR_PUSH(&resident->tasks, task);
    return task;
}

Task *population_meet(Population *population, pid_t pid, pid_t tid)
{
    Task *task = population_find(population, pid, tid);
    if (task)
        return task;
    Resident *resident = population_find_process(population, pid);
    if (!resident) {
        resident = add_process(population, pid);
        read_name(resident->name, pid);
        recorded_space_read(&resident->mappings, population->files, tid);
    }
    task = add_task(population, resident, tid);
    read_name(task->name, tid);
    return task;
}

static void learn_fork(Population *population, const PerfRecord *record)
{
    const Task *parent = population_find(population, record->parent.pid, record->parent.tid);
    if (!parent) {
        population_meet(population, record->pid, record->tid);
        return;
    }
    Resident *resident = parent->resident;
    char name[THREAD_NAME_SIZE];
    /* The kernel's own threads, which map nothing, are born with a name that no record tells. */
    if (resident->mappings.mappings.count)
        set_name(name, parent->name);
    else
        read_name(name, record->tid);
    if (record->pid != resident->pid) {
        resident = add_process(population, record->pid);
        set_name(resident->name, name);
        recorded_space_copy(&resident->mappings, &parent->resident->mappings);
        resident->stale = parent->resident->stale;
    }
    set_name(add_task(population, resident, record->tid)->name, name);
}

static void learn_exec(Population *population, const PerfRecord *record)
{
    Resident *resident = add_process(population, record->pid);
    set_name(resident->name, record->name);
    set_name(add_task(population, resident, record->tid)->name, record->name);
}

static void learn_name(Task *task, const char *name)
{
    set_name(task->name, name);
    if (task->tid == task->resident->pid)
        set_name(task->resident->name, name);
    if (task->tid == task->resident->pid && task->resident->watched)
        identity_set_name(task->resident->watched, name);
    if (task->watched)
        write_kernel_name(task->watched, name);
}

void population_learn(Population *population, const PerfRecord *record)
{
    Task *task = population_find(population, record->pid, record->tid);
    if (record->kind == RECORD_FORK)
        learn_fork(population, record);
    else if (record->kind == RECORD_EXEC)
        learn_exec(population, record);
    else if (record->kind == RECORD_NAME && task)
        learn_name(task, record->name);
    else if (record->kind == RECORD_MAPPING && task)
        recorded_space_add(&task->resident->mappings, population->files, &record->mapping);
    else if (record->kind == RECORD_LOST)
        VECTOR_FOR_EACH (resident, &population->residents)
            (*resident)->stale = true;
}

static void write_resident(const Population *population, Resident *resident)
{
    resident->watched->ticks = population->ticks - resident->first_tick;
    write_process_so_far(resident->watched);
}

static void bury_tasks(Population *population, Resident *resident, int64_t time)
{
    size_t kept = 0;
    bool any_watched = false;
    VECTOR_FOR_EACH (entry, &resident->tasks) {
        Task *task = *entry;
        if (!task->exited_at || task->exited_at >= time) {
            resident->tasks.items[kept++] = task;
            continue;
        }
        if (task->watched)
            any_watched = task->watched->gone = true;
        unlist(&population->by_tid, task->tid, task);
        free(task);
    }
    resident->tasks.count = kept;
    if (any_watched)
        watched_process_drop_dead_threads(resident->watched);
}

static void destroy_process(Resident *resident)
{
    if (resident->watched)
        watched_process_destroy(resident->watched);
    VECTOR_FOR_EACH (task, &resident->tasks)
        free(*task);
    VECTOR_FREE(&resident->tasks);
    recorded_space_deinit(&resident->mappings);
    free(resident);
}

void population_bury(Population *population, int64_t time)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (entry, &population->residents) {
        Resident *resident = *entry;
        bury_tasks(population, resident, time);
        if (resident->tasks.count) {
            population->residents.items[kept++] = resident;
            continue;
        }
        if (resident->watched) {
            write_resident(population, resident);
            write_process_gone(resident->watched);
        }
        unlist(&population->by_pid, resident->pid, resident);
        destroy_process(resident);
    }
    population->residents.count = kept;
}

void population_deinit(Population *population)
{
    VECTOR_FOR_EACH (resident, &population->residents)
        destroy_process(*resident);
    VECTOR_FREE(&population->residents);
    map_deinit(&population->by_pid);
    map_deinit(&population->by_tid);
    recorded_files_destroy(population->files);
}

/* A lost record may have told of a library, or of an exec. */
static void read_afresh(Population *population, Task *task)
{
    Resident *resident = task->resident;
    resident->stale = false;
    recorded_space_read(&resident->mappings, population->files, task->tid);
    read_name(resident->name, resident->pid);
    read_name(task->name, task->tid);
    WatchedProcess *process = resident->watched;
    if (!process)
        return;
    space_destroy(process->space);
    process->space = space_create_from(population->context->modules,
                                       recorded_space_source(&resident->mappings, population->files));
    runtimes_detach(process);
    process->live_tid = task->tid;
    identity_read_anew(process);
    if (task->watched && resident->mappings.mappings.count)
        write_kernel_name(task->watched, task->name);
}

WatchedThread *population_watch(Population *population, Task *task)
{
    Resident *resident = task->resident;
    if (resident->stale)
        read_afresh(population, task);
    if (!resident->watched)
        resident->watched =
            watched_process_create_recorded(population->context, resident->pid, resident->name,
                                            recorded_space_source(&resident->mappings, population->files));
    WatchedProcess *process = resident->watched;
    process->live_tid = task->tid;
    bool was_quiet = population->context->now - resident->sampled_at > RAN_LATELY;
    if (space_update(process->space, task->tid) && !process->runtime.ops) {
        runtimes_attach(process);
        was_quiet = true;
    }
    if (process->runtime.ops && was_quiet)
        process->runtime.ops->begin_tick(process->runtime.self, memory_of_thread(task->tid));
    resident->sampled_at = population->context->now;
    if (!task->watched) {
        task->watched = watched_process_add_thread(process, task->tid);
        task->watched->activity.moved_at = 0; /* records bring its names, so /proc is not asked */
        write_kernel_name(task->watched, task->name);
    }
    return task->watched;
}

void population_tick(Population *population, uint64_t ticks)
{
    population->ticks += ticks;
    population->context->ticks += ticks;
    VECTOR_FOR_EACH (entry, &population->residents) {
        Resident *resident = *entry;
        if (!resident->watched || population->context->now - resident->sampled_at > RAN_LATELY)
            continue;
        exec_watch_begin_tick(resident->watched, ticks);
        if (resident->watched->image.gil.handovers)
            journal_typed_note_once(
                population->context->journal, NOTE_INACCURACY, &population->late_gil_noted,
                "With --all, which thread holds a GIL is read up to a tick late, so threads' "
                "shares of it can be far too low. Sample the process by its id.");
    }
}

void population_refresh_titles(Population *population)
{
    VECTOR_FOR_EACH (resident, &population->residents)
        if ((*resident)->watched && population_find_process(population, (*resident)->pid) == *resident)
            identity_refresh((*resident)->watched, population->residents.count);
}

static void drop_unmapped(Resident *resident)
{
    VECTOR_FOR_EACH (task, &resident->tasks) {
        if (!(*task)->exited_at) {
            space_drop_unmapped(resident->watched->space, (*task)->tid);
            return;
        }
    }
}

void population_flush(Population *population)
{
    VECTOR_FOR_EACH (resident, &population->residents) {
        if ((*resident)->watched) {
            write_resident(population, *resident);
            drop_unmapped(*resident);
        }
    }
}
