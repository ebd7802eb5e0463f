#include "sample/exec_watch.h"

#include "sample/identity.h"
#include "sample/runtimes.h"
#include "sample/task_table.h"

static void unsettle(WatchedProcess *process, bool whole_stacks_too)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        if (whole_stacks_too || !(*thread)->whole)
            (*thread)->seen.settled = (*thread)->seen.is_queued = false;
    process->activity.idle_cpu_time = -1;
}

void exec_watch_forget_stacks(WatchedProcess *process)
{
    unsettle(process, true);
}

static GilReading begin_runtime_tick(WatchedProcess *process)
{
    const Runtime *runtime = &process->runtime;
    if (!runtime->ops && !process->image.runtime_sought && runtimes_attach(process))
        unsettle(process, true);
    process->image.runtime_sought = true;
    if (!runtime->ops)
        return (GilReading){.kind = GIL_NOT_PYTHON};
    GilReading gil = runtime->ops->begin_tick(runtime->self, process_memory(process));
    const char *problem = runtime->ops->problem(runtime->self);
    if (problem)
        journal_note_once(process->context->journal, &process->image.runtime_problem_noted, "%s: %s",
                          process->name, problem);
    return gil;
}

void exec_watch_repeat_tick(WatchedProcess *process, uint64_t ticks)
{
    if (process->image.last_gil.kind != GIL_PRESENT)
        return;
    process->image.gil.ticks += ticks;
    process->image.gil.held_ticks += process->image.last_gil.held ? ticks : 0;
}

void exec_watch_begin_tick(WatchedProcess *process, uint64_t ticks)
{
    process->seen_alive_at = process->context->now;
    GilReading reading = process->image.last_gil = begin_runtime_tick(process);
    GilFacts *facts = &process->image.gil;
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
    task_tables_clear(process);
    runtimes_detach(process);
    process->image.runtime_problem_noted = false;
    process->risk = (ProcessRisk){0};
    process->live_tid = tid;
    process->threads_changed = true;
    VECTOR_FOR_EACH (thread, &process->threads) {
        (*thread)->pauses.wish = (StackWish){0};
        (*thread)->pauses.stopped_in.number = SYSCALL_NONE;
        (*thread)->entry.has_runtime_name = false;
        (*thread)->entry.named_at = 0;
    }
    identity_read_anew(process);
}

bool exec_watch_check_after_copy(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    pid_t tid = thread->brevity.is_newborn ? process->live_tid : thread->probe.tid; /* it may have exited */
    /* An exec by any thread would have shown in this one's watch. */
    process->image.is_checked =
        switch_watch_is_silent_since(&thread->activity.watch, space_verified_at(process->space)) &&
        space_check_lightly(process->space, tid);
    return exec_watch_check(process, tid);
}

bool exec_watch_check(WatchedProcess *process, pid_t tid)
{
    if (process->image.is_checked)
        return true;
    process->image.is_checked = true;
    SpaceChange change = space_check(process->space, tid);
    if (change == SPACE_SAME)
        return true;
    if (change == SPACE_REPLACED)
        start_over(process, tid);
    unsettle(process, change == SPACE_REPLACED);
    process->image.runtime_sought = false;
    process->risk.leak_checker = LEAK_CHECKER_UNKNOWN;
    if (!process->runtime.ops)
        begin_runtime_tick(process);
    return change != SPACE_REPLACED;
}
