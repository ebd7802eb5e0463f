#include "record/perf_tracing.h"

#include "record/tracing.h"

static void add_kernel_mark(Workbench *bench)
{
    VECTOR_PUSH(&bench->trace, (TraceFrame){.kind = TRACE_KERNEL, .kernel_name = "[kernel]"});
}

static GilRole add_user_stack(WatchedThread *thread, const Capture *capture)
{
    const WatchedProcess *process = thread->process;
    Workbench *bench = process->bench;
    PythonSample sample = {.capture = capture};
    unwinder_walk(bench->unwinder, process->space, capture, &bench->native);
    if (process->python)
        sample.loop_registers =
            unwinder_registers_at(bench->unwinder, process->space, capture, &bench->native,
                                  python_find_loop(process->python, &bench->native));
    return tracing_add_user_stack(thread, sample);
}

GilRole perf_tracing_from_sample(WatchedThread *thread, const PerfSample *sample, bool marks_kernel)
{
    Workbench *bench = thread->process->bench;
    tracing_begin(bench);
    Cursor callchain = sample->callchain;
    for (uint64_t address; perf_callchain_next(&callchain, &address);)
        VECTOR_PUSH(
            &bench->trace,
            (TraceFrame){.kind = TRACE_KERNEL, .address = address, .is_return = bench->trace.count > 0});
    if (!bench->trace.count && (!sample->has_user_side || (sample->in_kernel && marks_kernel)))
        add_kernel_mark(bench);
    return sample->has_user_side ? add_user_stack(thread, &sample->capture) : GIL_UNRELATED;
}

static void note_hidden_kernel(Workbench *bench)
{
    journal_note_once(bench->journal, &bench->hidden_kernel_noted,
                      "Threads running in the kernel have no stacks: those need root, "
                      "CAP_PERFMON or kernel.perf_event_paranoid=1.");
}

void perf_tracing_hidden_kernel(Workbench *bench)
{
    note_hidden_kernel(bench);
    tracing_begin(bench);
    add_kernel_mark(bench);
    tracing_add_truncation(bench);
}

bool perf_tracing_choose_sight(Workbench *bench, KernelSight *sight, Error *error)
{
    *sight = bench->options->kernel ? KERNEL_TRACED : KERNEL_SEEN;
    if (!perf_clock_check(sight, error))
        return false;
    bench->has_copies = true;
    bench->kernel_hidden = *sight == KERNEL_HIDDEN;
    if (bench->options->kernel && *sight == KERNEL_HIDDEN)
        note_hidden_kernel(bench);
    return true;
}
