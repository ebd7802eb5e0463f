#include "record/tracing.h"

#include "base/alloc.h"
#include "record/image.h"
#include "unwind/module_cache.h"

void tracing_begin(Workbench *bench)
{
    bench->trace.count = 0;
}

void tracing_add_truncation(Workbench *bench)
{
    VECTOR_PUSH(&bench->trace, (TraceFrame){.kind = TRACE_TRUNCATED});
}

void tracing_unknown(Workbench *bench)
{
    tracing_begin(bench);
    tracing_add_truncation(bench);
}

void tracing_not_paused(Workbench *bench)
{
    tracing_begin(bench);
    VECTOR_PUSH(&bench->trace, (TraceFrame){.kind = TRACE_NOT_PAUSED});
}

void tracing_add_kernel_stack(WatchedThread *thread)
{
    Workbench *bench = thread->process->bench;
    if (!bench->options->kernel || bench->kernel_stacks_refused)
        return;
    char text[8192];
    const char *names[64];
    int count = thread_probe_kernel_stack(&thread->probe, text, sizeof text, names, COUNT_OF(names));
    if (count < 0 && thread_probe_progress(&thread->probe, &(Progress){0})) {
        bench->kernel_stacks_refused = true;
        journal_note(bench->journal, "Sleeping threads have no kernel frames: reading /proc/PID/stack needs "
                                     "CAP_SYS_ADMIN, and a kernel that has that file.");
    }
    for (int i = 0; i < count; i++)
        VECTOR_PUSH(&bench->trace,
                    (TraceFrame){.kind = TRACE_KERNEL,
                                 .kernel_name = interner_add_string(&bench->kernel_names, names[i])});
}

static TraceFrame native_trace_frame(WatchedThread *thread, const NativeFrame *frame)
{
    TraceFrame traced = {.kind = TRACE_NATIVE,
                         .module = frame->module,
                         .address = frame->address,
                         .is_return = frame->is_return};
    if (!frame->module) {
        image_note_anonymous_code(thread->process, thread->probe.tid);
        traced.kind = TRACE_ANONYMOUS;
        traced.jit_source = thread->process->key;
    }
    return traced;
}

GilRole tracing_add_user_stack(WatchedThread *thread, PythonSample sample)
{
    Workbench *bench = thread->process->bench;
    const NativeStack *native = sample.native = &bench->native;
    PythonStack *python = &bench->python;
    python_read_stack(thread->process->python, &sample, python);

    const PythonFrame *next = python->frames, *end = next + python->count;
    for (size_t index = 0; index <= native->count; index++) {
        for (; next < end && next->native_index <= index; next++)
            VECTOR_PUSH(
                &bench->trace,
                (TraceFrame){.kind = TRACE_PYTHON, .function = next->function, .address = next->line});
        /* Native frames beyond the last Python frame would pass for its callers. */
        if (index == native->count || (python->truncated && python->count && next == end))
            break;
        VECTOR_PUSH(&bench->trace, native_trace_frame(thread, &native->frames[index]));
    }
    thread->whole = native->end == UNWIND_AT_ROOT && !(python->truncated && python->count);
    if (!thread->whole)
        tracing_add_truncation(bench);
    return python->gil;
}

void tracing_release_modules(Workbench *bench)
{
    ModuleList released = module_cache_sweep(bench->modules, bench->now, SWEEP_IDLE_TOO);
    VECTOR_FOR_EACH (module, &released) {
        unwinder_forget_module(bench->unwinder, *module);
        python_names_forget_module(bench->python_names, *module);
        journal_add(bench->journal, EVENT_MODULE_GONE, 0)->module = *module;
    }
    VECTOR_FREE(&released);
}
