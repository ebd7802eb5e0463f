#include "sample/exec_watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"

static void unsettle(WatchedProcess *process, bool whole_stacks_too)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        if (whole_stacks_too || !(*thread)->whole)
            (*thread)->settled = (*thread)->is_queued = false;
    process->idle_cpu_time = -1;
}

void image_forget_stacks(WatchedProcess *process)
{
    unsettle(process, true);
}

static void seek_python(WatchedProcess *process)
{
    if (process->python || process->python_sought)
        return;
    process->python_sought = true;
    LoadedModule modules[8];
    size_t count = space_find_modules(process->space, "libpython", modules, COUNT_OF(modules));
    process->python = python_attach(process->context->python_names, process->live_tid, modules, count);
    if (process->python)
        unsettle(process, true);
}

static GilReading begin_python_tick(WatchedProcess *process)
{
    seek_python(process);
    if (!process->python)
        return (GilReading){.kind = GIL_NOT_PYTHON};
    GilReading gil = python_begin_tick(process->python, process->live_tid);
    const char *problem = python_problem(process->python);
    if (problem)
        journal_note_once(process->context->journal, &process->python_problem_noted, "%s: %s", process->name,
                          problem);
    return gil;
}

void exec_watch_repeat_tick(WatchedProcess *process, uint64_t ticks)
{
    if (process->last_gil.kind != GIL_PRESENT)
        return;
    process->gil.ticks += ticks;
    process->gil.held_ticks += process->last_gil.held ? ticks : 0;
}

void exec_watch_begin_tick(WatchedProcess *process, uint64_t ticks)
{
    process->seen_alive_at = process->context->now;
    GilReading reading = process->last_gil = begin_python_tick(process);
    GilFacts *facts = &process->gil;
    if (reading.kind > facts->kind)
        facts->kind = reading.kind;
    if (reading.kind == GIL_PRESENT) {
        facts->counts_handovers = reading.counts_handovers;
        facts->handovers += reading.handovers;
    }
    exec_watch_repeat_tick(process, ticks);
}

static void start_over(WatchedProcess *process, pid_t tid)
{
    python_detach(process->python);
    process->python = NULL;
    process->python_problem_noted = false;
    process->risk = (ProcessRisk){0};
    process->live_tid = tid;
    process->threads_changed = true;
    VECTOR_FOR_EACH (thread, &process->threads) {
        (*thread)->wish = (StackWish){0};
        (*thread)->stopped_in.number = SYSCALL_NONE;
        (*thread)->has_python_name = false;
        (*thread)->named_at = 0;
    }
    watched_process_read_identity(process);
}

bool exec_watch_check(WatchedProcess *process, pid_t tid)
{
    if (process->space_checked)
        return true;
    process->space_checked = true;
    SpaceChange change = space_check(process->space, tid);
    if (change == SPACE_SAME)
        return true;
    if (change == SPACE_REPLACED)
        start_over(process, tid);
    unsettle(process, change == SPACE_REPLACED);
    process->python_sought = false;
    process->risk.leak_checker = LEAK_CHECKER_UNKNOWN;
    if (!process->python)
        begin_python_tick(process);
    return change != SPACE_REPLACED;
}

void exec_watch_note_anonymous_code(WatchedProcess *process, pid_t tid)
{
    if (process->has_jit_source)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", tid);
    struct stat owner;
    int root =
        task_directory_stat(&process->tasks, &owner) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (root < 0)
        return;
    process->has_jit_source = true;
    journal_add(process->context->journal, EVENT_JIT_SOURCE, process->key)->jit =
        (PerfMapWriter){root, proc_inner_id(process->pid), owner.st_uid, proc_started_after(process->pid)};
}
