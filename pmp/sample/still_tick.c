#include "sample/still_tick.h"

#include "base/alloc.h"
#include "sample/blame.h"
#include "sample/exec_watch.h"
#include "sample/journal_writer.h"
#include "sample/lifecycle.h"
#include "sample/tasks.h"
#include "sample/trace_builder.h"
#include "sample/waits.h"

static WatchedProcess *add_process(Family *family, const Still *still, AddressSpace *space)
{
    WatchedProcess *process = xmalloc(sizeof *process);
    *process = (WatchedProcess){.context = family->context,
                                .pid = still->pid,
                                .still = still,
                                .name = xstrdup(still->name),
                                .command = xstrdup(still->command),
                                .space = space,
                                .tasks.fd = -1};
    VECTOR_PUSH(&family->members, process);
    write_new_process(process);
    VECTOR_FOR_EACH (kept, &still->threads) {
        if (map_find(&process->tids, (uint64_t)kept->tid))
            continue;
        WatchedThread *thread = watched_process_add_thread(process, kept->tid);
        thread->still = kept;
        write_kernel_name(thread, kept->name);
    }
    return process;
}

static void read_thread(WatchedThread *thread)
{
    const StillThread *still = thread->still;
    WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    Capture capture = {still->tid, process->still->memory, still->registers, .asleep = true};
    unwinder_walk(context->unwinder, process->space, &capture, &context->native);
    trace_begin(context);
    RuntimeSample sample = {.capture = &capture, .call = still->is_waiting ? &still->call : NULL};
    GilRole gil = trace_add_user_stack(thread, sample);
    if (still->is_waiting) {
        const AwaitedDescriptor unknown = {.fd = -1};
        char wait[WAIT_REASON_SIZE];
        DecodedWait decoded;
        wait_reason_describe('S', &still->call, still->registers.word_size, &unknown, wait);
        waits_decode(thread, sample, gil, &unknown, &decoded);
        write_stack(thread, STATE_WAITING, gil, wait);
        waits_begin(thread, &decoded);
    } else {
        write_stack(thread, STATE_RUNNING, gil, "");
    }
    if (still->fault.signal)
        journal_add(context->journal, EVENT_FAULT, thread->entry.key)->fault = still->fault;
}

void still_tick_take(SamplerContext *context, const Still *still, AddressSpace *space)
{
    Family family;
    family_init(&family, context);
    WatchedProcess *process = add_process(&family, still, space);
    exec_watch_begin_tick(process, 1);
    tasks_begin_tick(&family);
    VECTOR_FOR_EACH (thread, &process->threads)
        read_thread(*thread);
    blame_end_tick(&family);
    tasks_end_tick(&family);
    context->ticks = process->ticks = 1;
    write_process_so_far(process);
    tasks_flush(process);
    family_deinit(&family);
}
