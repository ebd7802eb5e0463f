#include "sample/trace_builder.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/alloc.h"
#include "sample/runtimes.h"
#include "space/module_cache.h"
#include "symbols/code_owner.h"

void trace_begin(SamplerContext *context)
{
    context->trace.count = 0;
}

static void trace_add_truncation(SamplerContext *context)
{
    VECTOR_PUSH(&context->trace, (TraceFrame){.kind = TRACE_TRUNCATED});
}

void trace_set_unknown(SamplerContext *context)
{
    trace_begin(context);
    trace_add_truncation(context);
}

void trace_set_runtime_part(SamplerContext *context, const Trace *whole)
{
    trace_begin(context);
    VECTOR_FOR_EACH (frame, whole)
        if (context->trace.count || frame->kind == TRACE_RUNTIME)
            VECTOR_PUSH(&context->trace, *frame);
    if (!context->trace.count)
        trace_add_truncation(context);
}

void trace_set_not_paused(SamplerContext *context)
{
    trace_begin(context);
    VECTOR_PUSH(&context->trace, (TraceFrame){.kind = TRACE_NOT_PAUSED});
}

void trace_add_kernel_stack(WatchedThread *thread)
{
    SamplerContext *context = thread->process->context;
    if (!context->options->kernel || context->kernel_stacks_refused)
        return;
    char text[8192];
    const char *names[64];
    int count = thread_probe_kernel_stack(&thread->probe, text, sizeof text, names, COUNT_OF(names));
    if (count < 0 && thread_probe_progress(&thread->probe, &(Progress){0})) {
        context->kernel_stacks_refused = true;
        journal_note(context->journal,
                     "Sleeping threads have no kernel frames: reading /proc/PID/stack needs "
                     "CAP_SYS_ADMIN, and a kernel that has that file.");
    }
    for (int i = 0; i < count; i++)
        VECTOR_PUSH(&context->trace,
                    (TraceFrame){.kind = TRACE_KERNEL,
                                 .kernel_name = interner_add_string(&context->kernel_names, names[i])});
}

/* Tells the naming thread where to look for the names of code that is in no file. */
static void note_anonymous_code(WatchedProcess *process, pid_t tid)
{
    if (process->entry.has_jit_source || process->still)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", tid);
    struct stat owner;
    int root =
        task_directory_stat(&process->tasks, &owner) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (root < 0)
        return;
    process->entry.has_jit_source = true;
    journal_add(process->context->journal, EVENT_JIT_SOURCE, process->entry.key)->jit =
        (PerfMapWriter){root, proc_inner_id(process->pid), owner.st_uid, proc_started_after(process->pid)};
}

static TraceFrame native_trace_frame(WatchedThread *thread, const NativeFrame *frame)
{
    TraceFrame traced = {.kind = TRACE_NATIVE,
                         .module = frame->module,
                         .address = frame->address,
                         .is_return = frame->is_return};
    if (!frame->module) {
        note_anonymous_code(thread->process, thread->probe.tid);
        traced.kind = TRACE_ANONYMOUS;
        traced.jit_source = thread->process->entry.key;
    }
    return traced;
}

/* Of the frame that was added last. Kernel frames and markers have none. */
static void note_place(WatchedThread *thread, FramePlace place)
{
    const SamplerContext *context = thread->process->context;
    while (context->samples_tasks && thread->hosting.places.count < context->trace.count)
        VECTOR_PUSH(&thread->hosting.places,
                    thread->hosting.places.count + 1 == context->trace.count ? place : (FramePlace){0});
}

static void note_for_tasks(WatchedThread *thread)
{
    SamplerContext *context = thread->process->context;
    const NativeStack *native = &context->native;
    note_place(thread, (FramePlace){0});
    if (context->samples_tasks)
        thread->hosting.places_hash = trace_hash(&context->trace);
    Module *root =
        native->count && thread->process->runtime.ops ? native->frames[native->count - 1].module : NULL;
    if (root && root != thread->hosting.root && code_owners_is_greenlet(root))
        thread->process->tasks_sampled.was_in_greenlet = true;
    thread->hosting.root = root;
}

/* The two stacks may each lack a stretch. All from the first mark to the last becomes one, which `gap` is
 * just past. */
static void leave_out(WatchedThread *thread, size_t *gap)
{
    Trace *trace = &thread->process->context->trace;
    if (!*gap)
        VECTOR_PUSH(trace, (TraceFrame){.kind = TRACE_LEFT_OUT});
    trace->count = *gap = *gap ? *gap : trace->count;
    if (thread->hosting.places.count > trace->count)
        thread->hosting.places.count = trace->count;
}

GilRole trace_add_user_stack(WatchedThread *thread, RuntimeSample sample)
{
    SamplerContext *context = thread->process->context;
    const NativeStack *native = sample.native = &context->native;
    RuntimeStack *interpreted = &context->interpreted;
    bool is_new = runtimes_find_on_stack(thread->process, native);
    if (is_new) /* nothing was copied for it */
        sample.copy = NULL;
    Runtime runtime = thread->process->runtime;
    memset(interpreted, 0, offsetof(RuntimeStack, frames));
    if (runtime.ops)
        runtime.ops->read_stack(runtime.self, &sample, interpreted);

    thread->hosting.places.count = 0;
    size_t gap = 0;
    const RuntimeFrame *next = interpreted->frames, *end = next + interpreted->count;
    for (size_t index = 0; index <= native->count; index++) {
        if (index && index == native->gap)
            leave_out(thread, &gap);
        for (; next < end && next->native_index <= index; next++) {
            if (!next->function) {
                leave_out(thread, &gap);
                continue;
            }
            VECTOR_PUSH(
                &context->trace,
                (TraceFrame){.kind = TRACE_RUNTIME, .function = next->function, .address = next->line});
            note_place(thread, (FramePlace){next->address, next->is_coroutine});
        }
        /* Native frames beyond the runtime's last frame would pass for its callers. */
        if (index == native->count || (interpreted->truncated && interpreted->count && next == end))
            break;
        VECTOR_PUSH(&context->trace, native_trace_frame(thread, &native->frames[index]));
        note_place(thread, (FramePlace){.address = native->frames[index].sp});
    }
    thread->whole = native->end == UNWIND_AT_ROOT && !(interpreted->truncated && interpreted->count);
    if (!thread->whole)
        trace_add_truncation(context);
    note_for_tasks(thread);
    if (context->options->locals)
        context->trace_of_locals = trace_hash(&context->trace) + (uint64_t)thread->probe.tid;
    return interpreted->gil;
}

static void add_kernel_mark(SamplerContext *context)
{
    VECTOR_PUSH(&context->trace, (TraceFrame){.kind = TRACE_KERNEL, .kernel_name = "[kernel]"});
}

static GilRole add_copied_stack(WatchedThread *thread, const Capture *capture)
{
    const WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    RuntimeSample sample = {.capture = capture};
    unwinder_walk(context->unwinder, process->space, capture, &context->native);
    if (process->runtime.ops)
        sample.loop_registers =
            unwinder_registers_at(context->unwinder, process->space, capture, &context->native,
                                  process->runtime.ops->find_loop(process->runtime.self, &context->native));
    return trace_add_user_stack(thread, sample);
}

GilRole trace_from_perf_sample(WatchedThread *thread, const PerfSample *sample, bool marks_kernel)
{
    SamplerContext *context = thread->process->context;
    trace_begin(context);
    Cursor callchain = sample->callchain;
    for (uint64_t address; perf_callchain_next(&callchain, &address);)
        VECTOR_PUSH(
            &context->trace,
            (TraceFrame){.kind = TRACE_KERNEL, .address = address, .is_return = context->trace.count > 0});
    if (!context->trace.count && (!sample->has_user_side || (sample->in_kernel && marks_kernel)))
        add_kernel_mark(context);
    return sample->has_user_side ? add_copied_stack(thread, &sample->capture) : GIL_UNRELATED;
}

static void note_hidden_kernel(SamplerContext *context)
{
    journal_note_once(context->journal, &context->hidden_kernel_noted,
                      "Threads running in the kernel have no stacks: those need root, "
                      "CAP_PERFMON or kernel.perf_event_paranoid=1.");
}

void trace_set_hidden_kernel(SamplerContext *context)
{
    note_hidden_kernel(context);
    trace_begin(context);
    add_kernel_mark(context);
    trace_add_truncation(context);
}

bool trace_choose_kernel_sight(SamplerContext *context, KernelSight *sight, Error *error)
{
    *sight = context->options->kernel ? KERNEL_TRACED : KERNEL_SEEN;
    if (!perf_clock_check(sight, error))
        return false;
    context->has_copies = true;
    context->kernel_hidden = *sight == KERNEL_HIDDEN;
    if (context->options->kernel && *sight == KERNEL_HIDDEN)
        note_hidden_kernel(context);
    return true;
}

void trace_release_modules(SamplerContext *context)
{
    ModuleList released = module_cache_sweep(context->modules, context->now, SWEEP_IDLE_TOO);
    VECTOR_FOR_EACH (module, &released) {
        unwinder_forget_module(context->unwinder, *module);
        wait_decoder_forget_module(context->wait_decoder, *module);
        runtimes_forget_module(context, *module);
        journal_add(context->journal, EVENT_MODULE_GONE, 0)->module = *module;
    }
    VECTOR_FREE(&released);
}
