#include "record/tell.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

#define NAME_LIFE (SECOND / 2)

/* A Python thread gets its name a moment after it starts, and may not live long. */
enum { EARLY_NAME_TRIES = 4 };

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

void tell_kernel_name(WatchedThread *thread, const char *name)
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
        tell_kernel_name(thread, status.name);
    }
}

void tell_new_process(WatchedProcess *process)
{
    Journal *journal = process->bench->journal;
    process->key = ++process->bench->last_key;
    Event *event = journal_add(journal, EVENT_PROCESS, process->key);
    event->process.pid = process->pid;
    event->process.birth = process->birth;
    event->process.name = journal_copy_text(journal, process->name);
    event->process.command = journal_copy_text(journal, process->command);
}

static void tell_new_thread(WatchedThread *thread)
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

static void tell_samples_up_to(WatchedThread *thread, uint64_t tick)
{
    WatchedProcess *process = thread->process;
    if (thread->awaited)
        return;
    if (thread->has_stack && tick > thread->counted_to)
        journal_add(process->bench->journal, EVENT_SAMPLES, thread->key)->samples = tick - thread->counted_to;
    if (tick > thread->counted_to)
        thread->counted_to = tick;
}

static void tell_samples(WatchedThread *thread)
{
    tell_samples_up_to(thread, thread->process->ticks);
}

void tell_stack(WatchedThread *thread, ThreadState state, GilRole gil, const char *wait)
{
    Workbench *bench = thread->process->bench;
    if (!thread->key)
        tell_new_thread(thread);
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

void tell_no_stack(WatchedThread *thread)
{
    tell_samples(thread);
    thread->has_stack = thread->awaited = false;
}

void tell_running_samples(WatchedThread *thread, GilRole gil, uint64_t count)
{
    Workbench *bench = thread->process->bench;
    if (thread->key && bench->now - thread->named_at >= NAME_LIFE) {
        refresh_name(thread);
        thread->named_at = bench->now;
    }
    tell_stack(thread, STATE_RUNNING, gil, "");
    journal_add(bench->journal, EVENT_SAMPLES, thread->key)->samples = count;
    thread->has_stack = false;
}

void tell_more_samples(WatchedThread *thread, uint64_t count)
{
    if (thread->key)
        journal_add(thread->process->bench->journal, EVENT_SAMPLES, thread->key)->samples = count;
}

void tell_woken(WatchedThread *thread, uint64_t ticks_ago)
{
    uint64_t ticks = thread->process->ticks;
    tell_samples_up_to(thread, ticks > ticks_ago ? ticks - ticks_ago : 0);
    journal_add(thread->process->bench->journal, EVENT_WOKEN, thread->key);
}

void tell_stack_awaited(WatchedThread *thread)
{
    tell_no_stack(thread);
    thread->awaited = true;
}

void tell_thread_gone(WatchedThread *thread)
{
    tell_no_stack(thread);
    if (thread->key)
        journal_add(thread->process->bench->journal, EVENT_THREAD_GONE, thread->key);
    thread->key = 0;
    thread->has_python_name = false; /* after an exec, it goes on in another program */
}

static void tell_ticks(WatchedProcess *process)
{
    Event *event = journal_add(process->bench->journal, EVENT_PROCESS_TICKS, process->key);
    event->ticks.count = process->ticks - process->ticks_told;
    event->ticks.gil = process->gil;
    process->ticks_told = process->ticks;
    process->gil = (GilFacts){0};
}

void tell_process_gone(WatchedProcess *process)
{
    if (!process->key) /* it has yet to be introduced */
        return;
    VECTOR_FOR_EACH (thread, &process->threads)
        tell_thread_gone(*thread);
    tell_ticks(process);
    journal_add(process->bench->journal, EVENT_PROCESS_GONE, process->key);
    process->key = 0;
}

void tell_process_so_far(WatchedProcess *process)
{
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
