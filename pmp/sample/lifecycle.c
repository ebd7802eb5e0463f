#include "sample/lifecycle.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sample/identity.h"
#include "sample/journal_writer.h"
#include "sample/runtimes.h"
#include "sample/task_table.h"
#include "target/descriptors.h"

#define UNSEEN_LIMIT (50 * MILLISECOND)
#define FORK_TO_EXEC (100 * MILLISECOND) /* at most, for a child that is made to run another program */

enum { LINKS_OF_EMPTY_DIRECTORY = 2 };

static void destroy_thread(WatchedThread *thread)
{
    if (thread->pauses.late)
        late_slot_drop(thread->pauses.late);
    trace_keep(&thread->copies.first_trace, NULL);
    trace_keep(&thread->hosting.trace, NULL);
    VECTOR_FREE(&thread->hosting.places);
    perf_trigger_destroy(thread->copies.trigger);
    switch_watch_stop(&thread->activity.watch);
    VECTOR_FREE(&thread->wait.trace);
    VECTOR_FREE(&thread->wait.owned);
    thread_probe_deinit(&thread->probe);
    free(thread->name);
    free(thread);
}

void watched_process_drop_dead_threads(WatchedProcess *process)
{
    size_t kept = 0;
    process->active.count = process->waits.listed.count = 0;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        if (!thread->gone) {
            process->threads.items[kept++] = thread;
            if (!thread->activity.is_idle)
                VECTOR_PUSH(&process->active, thread);
            if (thread->wait.is_listed)
                VECTOR_PUSH(&process->waits.listed, thread);
            continue;
        }
        write_thread_gone(thread);
        if (process->runtime.ops)
            process->runtime.ops->forget_thread(process->runtime.self, thread->probe.tid);
        map_remove(&process->tids, (uint64_t)thread->probe.tid);
        destroy_thread(thread);
    }
    process->threads.count = kept;
}

WatchedThread *watched_process_add_thread(WatchedProcess *process, pid_t tid)
{
    WatchedThread *thread = xcalloc(1, sizeof *thread);
    thread->process = process;
    thread->pauses.stopped_in.number = SYSCALL_NONE;
    thread->activity.may_have_forked = true;
    /* One that was born under our eyes has run. */
    thread->activity.moved_at = process->ticks ? process->context->now : 0;
    thread->brevity.is_newborn = process->ticks;
    thread_probe_init(&thread->probe, &process->tasks, tid);
    *map_insert(&process->tids, (uint64_t)tid) = (uintptr_t)thread;
    VECTOR_PUSH(&process->threads, thread);
    VECTOR_PUSH(&process->active, thread);
    return thread;
}

/* Count first and look second: an exec by another thread brings a dead main thread back to life. */
static bool has_exited(WatchedProcess *process)
{
    struct stat directory;
    if (task_directory_stat(&process->tasks, &directory) && directory.st_nlink > LINKS_OF_EMPTY_DIRECTORY + 1)
        return false;
    ThreadProbe main_thread;
    thread_probe_init(&main_thread, &process->tasks, process->pid);
    ThreadStatus status;
    bool alive = thread_probe_living_status(&main_thread, &status) || main_thread.is_starved;
    thread_probe_deinit(&main_thread);
    return !alive;
}

/* A main thread that has exited stays listed, as a zombie, until the others have gone too. */
static void choose_live_thread(WatchedProcess *process)
{
    VECTOR_FOR_EACH (thread, &process->threads) {
        ThreadStatus status;
        if (thread_probe_living_status(&(*thread)->probe, &status)) {
            process->live_tid = (*thread)->probe.tid;
            process->is_fork = process->live_tid == process->pid && status.is_fork;
            return;
        }
    }
    process->gone = has_exited(process);
    process->threads_changed = true;
}

/* A birth would have shown in its parent's watch, and a death in the thread's own. */
static bool has_same_threads(const WatchedProcess *process)
{
    enum { MOST_WORTH_ASKING = 16 };
    if (process->threads_changed || process->threads.count > MOST_WORTH_ASKING)
        return false;
    VECTOR_FOR_EACH (thread, &process->threads)
        if (!switch_watch_is_silent_since(&(*thread)->activity.watch, process->threads_counted_at))
            return false;
    return process->threads.count;
}

size_t watched_process_list_threads(WatchedProcess *process)
{
    if (process->gone || has_same_threads(process))
        return 0;
    process->threads_counted_at = clock_now();
    struct stat directory;
    size_t count =
        task_directory_stat(&process->tasks, &directory) ? directory.st_nlink - LINKS_OF_EMPTY_DIRECTORY : 0;
    /* A zombie still counts as one thread, and between slow ticks nobody else would look. */
    bool may_be_zombie = count == 1 && process->context->now - process->seen_alive_at > UNSEEN_LIMIT;
    if (count == process->threads.count && !process->threads_changed && !may_be_zombie)
        return 0;
    process->seen_alive_at = process->context->now;
    process->threads_changed = false;
    process->activity.idle_cpu_time = -1;
    watched_process_drop_dead_threads(process);
    size_t survivors = process->threads.count;
    PidList tids = {0};
    errno = 0;
    if (count && count != process->threads.count && !proc_list_threads(process->pid, &tids))
        process->context->starved += descriptors_ran_out(errno);
    VECTOR_FOR_EACH (tid, &tids)
        if (!map_find(&process->tids, (uint64_t)*tid))
            watched_process_add_thread(process, *tid);
    VECTOR_FREE(&tids);
    choose_live_thread(process);
    return process->threads.count - survivors;
}

WatchedProcess *watched_process_create_recorded(SamplerContext *context, pid_t pid, const char *name,
                                                MappingSource mappings)
{
    WatchedProcess *process = xmalloc(sizeof *process);
    *process = (WatchedProcess){.context = context,
                                .pid = pid,
                                .live_tid = pid,
                                .space = space_create_from(context->modules, mappings),
                                .image.runtime_sought = true};
    task_directory_open(&process->tasks, pid);
    identity_introduce(process, name, "", true);
    return process;
}

WatchedProcess *watched_process_create(SamplerContext *context, pid_t pid)
{
    TaskDirectory tasks;
    if (!task_directory_open(&tasks, pid)) {
        context->starved += descriptors_ran_out(errno);
        return NULL;
    }
    WatchedProcess *process = xmalloc(sizeof *process);
    *process = (WatchedProcess){
        .context = context, .pid = pid, .tasks = tasks, .live_tid = pid, .threads_changed = true};
    watched_process_list_threads(process);
    if (process->gone) {
        watched_process_destroy(process);
        return NULL;
    }
    return process;
}

void watched_process_introduce(WatchedProcess *process, const WatchedProcess *parent)
{
    SamplerContext *context = process->context;
    process->space = space_create(context->modules, process->pid, process->live_tid);
    process->has_cpu_clock = clock_getcpuclockid(process->pid, &process->cpu_clock) == 0;
    if (!process->is_fork)
        parent = NULL;
    identity_introduce(process, parent ? parent->name : "", parent ? parent->command : "", false);
    if (parent)
        space_inherit(process->space, parent->space);
    if (parent && parent->ticks)
        process->risk.may_exec_until = context->now + FORK_TO_EXEC;
}

void watched_process_destroy(WatchedProcess *process)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        destroy_thread(*thread);
    VECTOR_FREE(&process->threads);
    VECTOR_FREE(&process->active);
    map_deinit(&process->tids);
    VECTOR_FREE(&process->waits.listed);
    task_tables_clear(process);
    runtimes_detach(process);
    space_destroy(process->space);
    task_directory_close(&process->tasks);
    free(process->name);
    free(process->command);
    free(process);
}
