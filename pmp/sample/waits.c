#include "sample/waits.h"

#include "sample/idle.h"
#include "sample/journal_writer.h"
#include "sample/wakers.h"

#define FIRST_RETRY (20 * MILLISECOND)

void waits_decode(WatchedThread *thread, RuntimeSample sample, GilRole gil,
                  const AwaitedDescriptor *descriptor, DecodedWait *decoded)
{
    WatchedProcess *process = thread->process;
    sample.native = &process->context->native;
    Sleeper sleeper = {process->still ? NULL : &thread->probe,
                       space_word_size(process->space),
                       process->runtime,
                       &sample,
                       gil,
                       descriptor};
    wait_decode(process->context->wait_decoder, &sleeper, &decoded->wait, decoded->label);
}

static void write_awaited(WatchedThread *thread, const DecodedWait *decoded)
{
    const Wait *wait = &decoded->wait;
    TraceObject object = {.kind = wait->kind,
                          .label = *wait->runtime.name ? wait->runtime.name : decoded->label};
    if (wait->futex && !*wait->runtime.name &&
        (wait->kind == OBJECT_LOCK || wait->kind == OBJECT_CONDITION)) {
        LoadedModule home =
            wait->runtime.type ? (LoadedModule){0} : space_find_data(thread->process->space, wait->identity);
        object.process = thread->process->entry.key;
        object.address = wait->identity;
        object.module = home.module;
        object.file_address = wait->identity - home.bias;
    }
    write_object(thread, &object);
}

void waits_begin(WatchedThread *thread, const DecodedWait *decoded)
{
    SamplerContext *context = thread->process->context;
    ThreadWait *wait = &thread->wait;
    const Wait *on = &decoded->wait;
    if (!progress_equal(wait->progress, thread->seen.progress)) {
        wait->since = context->now;
        wait->progress = thread->seen.progress;
    }
    wait->on = *on;
    wait->stack = thread->entry.stacks_set;
    wait->retry_at = context->now + FIRST_RETRY + (context->now - wait->since);
    wait->holder_pid = wait->joined = 0;
    wait->sought_at = 0;
    wait->is_deadlocked = wait->needs_proof = false;
    if (!on->kind)
        return;
    write_awaited(thread, decoded);
    if (on->other_end)
        wait->last_descriptor = on->identity;
    if (on->kind == OBJECT_LOCK) {
        wait->contended_at = context->now;
        wait->lock = on->identity;
        wait->lock_futex = on->futex;
    }
    wait->trace.count = 0;
    for (size_t i = 0; on->is_endless && i < context->trace.count; i++)
        VECTOR_PUSH(&wait->trace, context->trace.items[i]);
    if (on->source != HOLDER_UNRECORDED || on->kind == OBJECT_LOCK || on->is_provisional ||
        wakers_find(thread))
        thread_list_for_blame(thread);
}

void waits_retry(WatchedThread *thread)
{
    const SamplerContext *context = thread->process->context;
    if (!thread_is_waiting(thread) || !thread->wait.on.is_provisional ||
        context->now < thread->wait.retry_at || !wait_decoder_is_ready(context->wait_decoder))
        return;
    thread->wait.on.is_provisional = thread->seen.settled = false;
    idle_activate(thread);
}
