#include "sample/journal_writer.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sample/queueing.h"

#define NAME_LIFE (SECOND / 2)

/* A Python thread gets its name a moment after it starts, and may not live long. */
enum { EARLY_NAME_TRIES = 4 };

static void rename_thread(WatchedThread *thread, const char *name)
{
    if (thread->name && !strcmp(thread->name, name))
        return;
    free(thread->name);
    thread->name = xstrdup(name);
    Journal *journal = thread->process->context->journal;
    if (thread->entry.key)
        journal_add(journal, EVENT_THREAD_NAME, thread->entry.key)->text = journal_copy_text(journal, name);
}

void write_kernel_name(WatchedThread *thread, const char *name)
{
    thread->entry.named_at = thread->process->context->now;
    if (!thread->entry.has_runtime_name)
        rename_thread(thread, name);
}

static void refresh_name(WatchedThread *thread)
{
    Runtime runtime = thread->process->runtime;
    const char *given_name = runtime.ops ? runtime.ops->thread_name(runtime.self, thread->probe.tid) : NULL;
    ThreadStatus status;
    if (given_name) {
        thread->entry.has_runtime_name = true;
        rename_thread(thread, given_name);
    } else if (!thread->entry.has_runtime_name && !thread->still &&
               (!thread->name || thread->activity.moved_at >= thread->entry.named_at) &&
               thread_probe_status(&thread->probe, &status)) {
        write_kernel_name(thread, status.name);
    }
}

void write_new_process(WatchedProcess *process)
{
    Journal *journal = process->context->journal;
    process->entry.key = ++process->context->last_key;
    Event *event = journal_add(journal, EVENT_PROCESS, process->entry.key);
    event->process.pid = process->pid;
    event->process.birth = process->identity.birth;
    event->process.name = journal_copy_text(journal, process->name);
    event->process.command = journal_copy_text(journal, process->command);
}

static void write_new_thread(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    Journal *journal = process->context->journal;
    refresh_name(thread);
    thread->entry.key = ++process->context->last_key;
    Event *event = journal_add(journal, EVENT_THREAD, thread->entry.key);
    event->thread.process = process->entry.key;
    event->thread.tid = thread->probe.tid;
    event->thread.name = journal_copy_text(journal, thread->name ? thread->name : "");
}

void write_sample_count(const WatchedProcess *process, uint64_t key, uint64_t count, uint64_t before_tick)
{
    uint64_t end = process->context->ticks + before_tick - process->ticks;
    Event *event = journal_add(process->context->journal, EVENT_SAMPLES, key);
    event->samples.tick = end > count ? end - count : 0;
    event->samples.count = count;
}

static void write_count(const WatchedThread *thread, uint64_t count, uint64_t before_tick)
{
    write_sample_count(thread->process, thread->entry.key, count, before_tick);
}

static void write_samples_up_to(WatchedThread *thread, uint64_t tick)
{
    if (thread->entry.awaited)
        return;
    if (thread->entry.has_stack && tick > thread->entry.counted_to)
        write_count(thread, tick - thread->entry.counted_to, tick);
    if (tick > thread->entry.counted_to)
        thread->entry.counted_to = tick;
}

static void write_samples(WatchedThread *thread)
{
    write_samples_up_to(thread, thread->process->ticks);
}

static void write_locals(const WatchedThread *thread)
{
    const SamplerContext *context = thread->process->context;
    const RuntimeStack *stack = &context->interpreted;
    if (context->trace_of_locals != thread->entry.trace_hash + (uint64_t)thread->probe.tid)
        return;
    for (const RuntimeFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (!frame->function) /* past a gap, a frame's namesakes may be left out */
            break;
        if (!frame->function->file)
            continue;
        const char *lines = frame->locals ? frame->locals : "";
        Event *event = journal_add(context->journal, EVENT_LOCALS, thread->entry.key);
        event->locals.function = frame->function;
        event->locals.lines = journal_copy(context->journal, lines, strlen(lines) + 1);
    }
}

void write_stack(WatchedThread *thread, ThreadState state, GilRole gil, const char *wait)
{
    SamplerContext *context = thread->process->context;
    if (!thread->entry.key)
        write_new_thread(thread);
    else if (thread->process->runtime.ops && !thread->entry.has_runtime_name &&
             thread->entry.stacks_set < EARLY_NAME_TRIES)
        refresh_name(thread);
    thread->entry.stacks_set++;
    write_samples(thread);
    thread->entry.has_stack = true;
    thread->entry.awaited = false;
    thread->entry.is_asleep = state != STATE_RUNNING;
    thread->entry.gil = gil;
    thread->entry.trace_hash = trace_hash(&context->trace);
    thread->entry.blame_hash = 0;
    context->stacks_written++;
    if (context->samples_tasks)
        trace_keep(&thread->hosting.trace, &context->trace);
    if (gil == GIL_HELD && !context->samples_only_cpus)
        thread_list_for_blame(thread);
    if (state == STATE_RUNNING && !thread->still)
        queueing_write_share(thread);
    Event *event = journal_add(context->journal, EVENT_STACK, thread->entry.key);
    event->stack.frames =
        journal_copy(context->journal, context->trace.items, context->trace.count * sizeof(TraceFrame));
    event->stack.depth = context->trace.count;
    event->stack.state = state;
    event->stack.gil = gil;
    event->stack.wait = journal_copy_text(context->journal, wait);
    if (context->options->locals)
        write_locals(thread);
}

void write_object(WatchedThread *thread, const TraceObject *object)
{
    Journal *journal = thread->process->context->journal;
    TraceObject *copy = journal_copy(journal, object, sizeof *object);
    copy->label = journal_copy_text(journal, object->label);
    journal_add(journal, EVENT_OBJECT, thread->entry.key)->object.traced = copy;
}

void write_blame(WatchedThread *thread, const Blame *blame, uint64_t hash)
{
    Journal *journal = thread->process->context->journal;
    write_samples(thread);
    Event *event = journal_add(journal, EVENT_BLAME, thread->entry.key);
    event->blame = *blame;
    event->blame.links = journal_copy(journal, blame->links, blame->count * sizeof *blame->links);
    thread->entry.blame_hash = hash;
}

void write_deadlock(const ThreadList *cycle)
{
    Journal *journal = cycle->items[0]->process->context->journal;
    VECTOR(DeadlockedThread) members = {0};
    VECTOR_FOR_EACH (entry, cycle) {
        WatchedThread *thread = *entry;
        size_t depth = thread->wait.trace.count;
        refresh_name(thread);
        VECTOR_PUSH(&members, (DeadlockedThread){
                                  thread->entry.key,
                                  journal_copy(journal, thread->wait.trace.items, depth * sizeof(TraceFrame)),
                                  depth, 0});
    }
    Event *event = journal_add(journal, EVENT_DEADLOCK, 0);
    event->deadlock.members = journal_copy(journal, members.items, members.count * sizeof *members.items);
    event->deadlock.count = members.count;
    VECTOR_FREE(&members);
}

void write_no_stack(WatchedThread *thread)
{
    thread->process->context->stacks_written++;
    write_samples(thread);
    thread->entry.has_stack = thread->entry.awaited = false;
}

void write_running_samples(WatchedThread *thread, GilRole gil, uint64_t count, uint64_t before_tick)
{
    SamplerContext *context = thread->process->context;
    if (thread->entry.key && context->now - thread->entry.named_at >= NAME_LIFE) {
        refresh_name(thread);
        thread->entry.named_at = context->now;
    }
    write_stack(thread, STATE_RUNNING, gil, "");
    write_count(thread, count, before_tick);
    thread->entry.has_stack = false;
}

void write_more_samples(WatchedThread *thread, uint64_t count)
{
    if (thread->entry.key)
        write_count(thread, count, thread->process->ticks);
}

void write_woken(WatchedThread *thread, uint64_t ticks_ago)
{
    uint64_t ticks = thread->process->ticks;
    write_samples_up_to(thread, ticks > ticks_ago ? ticks - ticks_ago : 0);
    journal_add(thread->process->context->journal, EVENT_WOKEN, thread->entry.key);
    thread->entry.is_asleep = false;
    thread->process->context->stacks_written++;
}

void write_stack_awaited(WatchedThread *thread)
{
    write_no_stack(thread);
    thread->entry.awaited = true;
}

void write_thread_gone(WatchedThread *thread)
{
    write_no_stack(thread);
    if (thread->entry.key)
        journal_add(thread->process->context->journal, EVENT_THREAD_GONE, thread->entry.key);
    thread->entry.key = 0;
    thread->entry.has_runtime_name = false; /* after an exec, it goes on in another program */
}

static void write_ticks(WatchedProcess *process)
{
    Event *event = journal_add(process->context->journal, EVENT_PROCESS_TICKS, process->entry.key);
    event->ticks.count = process->ticks - process->entry.ticks_written;
    event->ticks.gil = process->image.gil;
    process->entry.ticks_written = process->ticks;
    process->image.gil = (GilFacts){0};
}

void write_process_gone(WatchedProcess *process)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        write_thread_gone(*thread);
    write_ticks(process);
    journal_add(process->context->journal, EVENT_PROCESS_GONE, process->entry.key);
    process->entry.key = 0;
}

void write_process_so_far(WatchedProcess *process)
{
    bool names_due = process->context->now - process->entry.named_at >= NAME_LIFE;
    if (names_due)
        process->entry.named_at = process->context->now;
    VECTOR_FOR_EACH (thread, &process->threads) {
        if ((*thread)->seen.is_queued && (*thread)->entry.has_stack)
            queueing_write_share(*thread);
        write_samples(*thread);
        if (names_due && (*thread)->entry.has_stack)
            refresh_name(*thread);
    }
    queueing_write_limits(process);
    write_ticks(process);
}
