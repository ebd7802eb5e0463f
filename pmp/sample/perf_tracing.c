#include "sample/perf_tracing.h"

#include "sample/trace_builder.h"

static void add_kernel_mark(SamplerContext *context)
{
    VECTOR_PUSH(&context->trace, (TraceFrame){.kind = TRACE_KERNEL, .kernel_name = "[kernel]"});
}

static GilRole add_user_stack(WatchedThread *thread, const Capture *capture)
{
    const WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    PythonSample sample = {.capture = capture};
    unwinder_walk(context->unwinder, process->space, capture, &context->native);
    if (process->python)
        sample.loop_registers =
            unwinder_registers_at(context->unwinder, process->space, capture, &context->native,
                                  python_find_loop(process->python, &context->native));
    return trace_add_user_stack(thread, sample);
}

GilRole perf_tracing_from_sample(WatchedThread *thread, const PerfSample *sample, bool marks_kernel)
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
    return sample->has_user_side ? add_user_stack(thread, &sample->capture) : GIL_UNRELATED;
}

static void note_hidden_kernel(SamplerContext *context)
{
    journal_note_once(context->journal, &context->hidden_kernel_noted,
                      "Threads running in the kernel have no stacks: those need root, "
                      "CAP_PERFMON or kernel.perf_event_paranoid=1.");
}

void perf_tracing_hidden_kernel(SamplerContext *context)
{
    note_hidden_kernel(context);
    trace_begin(context);
    add_kernel_mark(context);
    trace_add_truncation(context);
}

bool perf_tracing_choose_sight(SamplerContext *context, KernelSight *sight, Error *error)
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
