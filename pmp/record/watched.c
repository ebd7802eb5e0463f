#include "record/watched.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

#define NAME_LIFE (SECOND / 2)
#define UNSEEN_LIMIT (50 * MILLISECOND)

enum {
    LONGEST_COMMAND = 4096,
    LINKS_OF_EMPTY_DIRECTORY = 2,
    EARLY_NAME_TRIES = 4, /* a Python thread gets its name a moment after it starts, and may not live long */
};

static void rename_thread(WatchedThread *thread, const char *name)
{
    if (thread->name && !strcmp(thread->name, name))
        return;
    free(thread->name);
    thread->name = xstrdup(name);
    Journal *journal = thread->process->bench->journal;
    if (thread->key)
        journal_add(journal, EVENT_THREAD_NAME, thread->key)->text = journal_copy_text(journal, name);
}

void watched_thread_set_kernel_name(WatchedThread *thread, const char *name)
{
    thread->named_at = thread->process->bench->now;
    if (!thread->has_python_name)
        rename_thread(thread, name);
}

static void refresh_name(WatchedThread *thread)
{
    Python *python = thread->process->python;
    const char *python_name = python ? python_thread_name(python, thread->probe.tid) : NULL;
    ThreadStatus status;
    if (python_name) {
        thread->has_python_name = true;
        rename_thread(thread, python_name);
    } else if (!thread->has_python_name && (!thread->name || thread->moved_at >= thread->named_at) &&
               thread_probe_status(&thread->probe, &status)) {
        watched_thread_set_kernel_name(thread, status.name);
    }
}

static void tell_of_process(WatchedProcess *process)
{
    Journal *journal = process->bench->journal;
    process->key = ++process->bench->last_key;
    Event *event = journal_add(journal, EVENT_PROCESS, process->key);
    event->process.pid = process->pid;
    event->process.name = journal_copy_text(journal, process->name);
    event->process.command = journal_copy_text(journal, process->command);
}

static void tell_of_thread(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    Journal *journal = process->bench->journal;
    refresh_name(thread);
    thread->key = ++process->bench->last_key;
    Event *event = journal_add(journal, EVENT_THREAD, thread->key);
    event->thread.process = process->key;
    event->thread.tid = thread->probe.tid;
    event->thread.name = journal_copy_text(journal, thread->name ? thread->name : "");
}

static void tell_samples(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    if (thread->awaited)
        return;
    if (thread->has_stack && process->ticks > thread->counted_to)
        journal_add(process->bench->journal, EVENT_SAMPLES, thread->key)->samples =
            process->ticks - thread->counted_to;
    thread->counted_to = process->ticks;
}

void watched_thread_set_stack(WatchedThread *thread, ThreadState state, GilRole gil, const char *wait)
{
    Workbench *bench = thread->process->bench;
    if (!thread->key)
        tell_of_thread(thread);
    else if (thread->process->python && !thread->has_python_name && thread->stacks_set < EARLY_NAME_TRIES)
        refresh_name(thread);
    thread->stacks_set++;
    tell_samples(thread);
    thread->has_stack = true;
    thread->awaited = false;
    Event *event = journal_add(bench->journal, EVENT_STACK, thread->key);
    event->stack.frames =
        journal_copy(bench->journal, bench->trace.items, bench->trace.count * sizeof(TraceFrame));
    event->stack.depth = bench->trace.count;
    event->stack.state = state;
    event->stack.gil = gil;
    event->stack.wait = journal_copy_text(bench->journal, wait);
}

void watched_thread_clear_stack(WatchedThread *thread)
{
    tell_samples(thread);
    thread->has_stack = thread->awaited = false;
}

void watched_thread_count_running(WatchedThread *thread, GilRole gil, uint64_t count)
{
    Workbench *bench = thread->process->bench;
    if (thread->key && bench->now - thread->named_at >= NAME_LIFE) {
        refresh_name(thread);
        thread->named_at = bench->now;
    }
    watched_thread_set_stack(thread, STATE_RUNNING, gil, "");
    journal_add(bench->journal, EVENT_SAMPLES, thread->key)->samples = count;
    thread->has_stack = false;
}

void watched_thread_set_woken(WatchedThread *thread)
{
    tell_samples(thread);
    journal_add(thread->process->bench->journal, EVENT_WOKEN, thread->key);
}

void watched_thread_await_stack(WatchedThread *thread)
{
    watched_thread_clear_stack(thread);
    thread->awaited = true;
}

static void tell_thread_gone(WatchedThread *thread)
{
    watched_thread_clear_stack(thread);
    if (thread->key)
        journal_add(thread->process->bench->journal, EVENT_THREAD_GONE, thread->key);
    thread->key = 0;
}

static void tell_ticks(WatchedProcess *process)
{
    Event *event = journal_add(process->bench->journal, EVENT_PROCESS_TICKS, process->key);
    event->ticks.count = process->ticks - process->ticks_told;
    event->ticks.gil = process->gil;
    process->ticks_told = process->ticks;
    process->gil = (GilFacts){0};
}

/* A process that is found gone during a tick stays in its family until the next, and is told of by both. */
static void tell_process_gone(WatchedProcess *process)
{
    if (!process->key)
        return;
    VECTOR_FOR_EACH (thread, &process->threads)
        tell_thread_gone(*thread);
    tell_ticks(process);
    journal_add(process->bench->journal, EVENT_PROCESS_GONE, process->key);
    process->key = 0;
}

void watched_process_tell(WatchedProcess *process)
{
    if (process->gone) {
        tell_process_gone(process);
        return;
    }
    bool names_due = process->bench->now - process->named_at >= NAME_LIFE;
    if (names_due)
        process->named_at = process->bench->now;
    VECTOR_FOR_EACH (thread, &process->threads) {
        tell_samples(*thread);
        if (names_due && (*thread)->has_stack)
            refresh_name(*thread);
    }
    tell_ticks(process);
}

static char *read_command(const WatchedProcess *process)
{
    size_t size = 0;
    char *words = proc_read(&size, "/proc/%d/cmdline", process->live_tid);
    while (size && !words[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!words[i])
            words[i] = ' ';
    char *command = xstrndup(words ? words : "", LONGEST_COMMAND);
    free(words);
    return command;
}

void watched_process_read_identity(WatchedProcess *process)
{
    size_t size = 0;
    char *name = proc_read(&size, "/proc/%d/comm", process->pid);
    if (name && size)
        name[size - 1] = '\0';
    char *command = read_command(process);
    bool same =
        process->name && (!name || (!strcmp(name, process->name) && !strcmp(command, process->command)));
    if (same) {
        free(name);
        free(command);
        return;
    }
    tell_process_gone(process);
    free(process->name);
    free(process->command);
    process->name = name ? name : xstrdup("");
    process->command = command;
    process->has_jit_source = false;
    tell_of_process(process);
}

static void destroy_thread(WatchedThread *thread)
{
    if (thread->late)
        late_slot_drop(thread->late);
    perf_trigger_destroy(thread->trigger);
    thread_probe_deinit(&thread->probe);
    free(thread->name);
    free(thread);
}

void watched_process_drop_dead_threads(WatchedProcess *process)
{
    size_t kept = 0;
    process->active.count = 0;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        if (!thread->gone) {
            process->threads.items[kept++] = thread;
            if (!thread->idle)
                VECTOR_PUSH(&process->active, thread);
            continue;
        }
        tell_thread_gone(thread);
        if (process->python)
            python_forget_thread(process->python, thread->probe.tid);
        map_remove(&process->thread_by_tid, (uint64_t)thread->probe.tid);
        destroy_thread(thread);
    }
    process->threads.count = kept;
}

WatchedThread *watched_process_add_thread(WatchedProcess *process, pid_t tid)
{
    WatchedThread *thread = xcalloc(1, sizeof *thread);
    thread->process = process;
    thread->stopped_in.number = SYSCALL_NONE;
    thread->may_have_forked = true;
    /* One that was born under our eyes has run. */
    thread->moved_at = process->ticks ? process->bench->now : 0;
    thread_probe_init(&thread->probe, process->task_directory, tid);
    *map_insert(&process->thread_by_tid, (uint64_t)tid) = 1;
    VECTOR_PUSH(&process->threads, thread);
    VECTOR_PUSH(&process->active, thread);
    return thread;
}

static bool is_alive(ThreadProbe *probe)
{
    ThreadStatus status;
    return thread_probe_status(probe, &status) && status.state != 'Z' && status.state != 'X';
}

/* Count first and look second: an exec by another thread brings a dead main thread back to life. */
static bool has_exited(const WatchedProcess *process)
{
    struct stat directory;
    if (!fstat(process->task_directory, &directory) && directory.st_nlink > LINKS_OF_EMPTY_DIRECTORY + 1)
        return false;
    ThreadProbe main_thread;
    thread_probe_init(&main_thread, process->task_directory, process->pid);
    bool alive = is_alive(&main_thread);
    thread_probe_deinit(&main_thread);
    return !alive;
}

/* A main thread that has exited stays listed, as a zombie, until the others have gone too. */
static void choose_live_thread(WatchedProcess *process)
{
    VECTOR_FOR_EACH (thread, &process->threads) {
        if (is_alive(&(*thread)->probe)) {
            process->live_tid = (*thread)->probe.tid;
            return;
        }
    }
    process->gone = has_exited(process);
    process->threads_changed = true;
}

size_t watched_process_list_threads(WatchedProcess *process)
{
    if (process->gone)
        return 0;
    struct stat directory;
    size_t count =
        fstat(process->task_directory, &directory) ? 0 : directory.st_nlink - LINKS_OF_EMPTY_DIRECTORY;
    /* A zombie still counts as one thread, and between slow ticks nobody else would look. */
    bool may_be_zombie = count == 1 && process->bench->now - process->seen_alive_at > UNSEEN_LIMIT;
    if (count == process->threads.count && !process->threads_changed && !may_be_zombie)
        return 0;
    process->seen_alive_at = process->bench->now;
    process->threads_changed = false;
    process->idle_cpu_time = -1;
    watched_process_drop_dead_threads(process);
    size_t survivors = process->threads.count;
    PidList tids = {0};
    if (count && count != process->threads.count)
        proc_list_threads(process->pid, &tids);
    VECTOR_FOR_EACH (tid, &tids)
        if (!map_find(&process->thread_by_tid, (uint64_t)*tid))
            watched_process_add_thread(process, *tid);
    VECTOR_FREE(&tids);
    choose_live_thread(process);
    return process->threads.count - survivors;
}

static int open_task_directory(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

WatchedProcess *watched_process_create_recorded(Workbench *bench, pid_t pid, const char *name)
{
    WatchedProcess *process = xmalloc(sizeof *process);
    *process = (WatchedProcess){.bench = bench,
                                .pid = pid,
                                .task_directory = open_task_directory(pid),
                                .name = xstrdup(name),
                                .live_tid = pid,
                                .space = space_create(bench->modules, 0, 0),
                                .python_sought = true};
    /* Under another name, it has gone on to another program's command line. */
    char *present = proc_read(NULL, "/proc/%d/comm", pid), *expected = xasprintf("%s\n", name);
    process->command = present && !strcmp(present, expected) ? read_command(process) : xstrdup("");
    free(present);
    free(expected);
    tell_of_process(process);
    return process;
}

WatchedProcess *watched_process_create(Workbench *bench, pid_t pid)
{
    int directory = open_task_directory(pid);
    if (directory < 0)
        return NULL;
    WatchedProcess *process = xcalloc(1, sizeof *process);
    *process = (WatchedProcess){
        .bench = bench, .pid = pid, .task_directory = directory, .live_tid = pid, .threads_changed = true};
    process->has_cpu_clock = clock_getcpuclockid(pid, &process->cpu_clock) == 0;
    watched_process_list_threads(process);
    if (process->gone) {
        watched_process_destroy(process);
        return NULL;
    }
    process->space = space_create(bench->modules, pid, process->live_tid);
    watched_process_read_identity(process);
    return process;
}

void watched_process_destroy(WatchedProcess *process)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        destroy_thread(*thread);
    VECTOR_FREE(&process->threads);
    VECTOR_FREE(&process->active);
    map_deinit(&process->thread_by_tid);
    if (process->python)
        python_detach(process->python);
    if (process->space)
        space_destroy(process->space);
    if (process->task_directory >= 0)
        close(process->task_directory);
    free(process->name);
    free(process->command);
    free(process);
}
