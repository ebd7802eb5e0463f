#include "sample/trace_builder.h"

#include "base/alloc.h"
#include "sample/exec_watch.h"
#include "space/module_cache.h"

void trace_begin(SamplerContext *context)
{
    context->trace.count = 0;
}

void trace_add_truncation(SamplerContext *context)
{
    VECTOR_PUSH(&context->trace, (TraceFrame){.kind = TRACE_TRUNCATED});
}

void trace_set_unknown(SamplerContext *context)
{
    trace_begin(context);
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

static TraceFrame native_trace_frame(WatchedThread *thread, const NativeFrame *frame)
{
    TraceFrame traced = {.kind = TRACE_NATIVE,
                         .module = frame->module,
                         .address = frame->address,
                         .is_return = frame->is_return};
    if (!frame->module) {
        exec_watch_note_anonymous_code(thread->process, thread->probe.tid);
        traced.kind = TRACE_ANONYMOUS;
        traced.jit_source = thread->process->key;
    }
    return traced;
}

GilRole trace_add_user_stack(WatchedThread *thread, PythonSample sample)
{
    SamplerContext *context = thread->process->context;
    const NativeStack *native = sample.native = &context->native;
    PythonStack *python = &context->python;
    python_read_stack(thread->process->python, &sample, python);

    const PythonFrame *next = python->frames, *end = next + python->count;
    for (size_t index = 0; index <= native->count; index++) {
        for (; next < end && next->native_index <= index; next++)
            VECTOR_PUSH(
                &context->trace,
                (TraceFrame){.kind = TRACE_PYTHON, .function = next->function, .address = next->line});
        /* Native frames beyond the last Python frame would pass for its callers. */
        if (index == native->count || (python->truncated && python->count && next == end))
            break;
        VECTOR_PUSH(&context->trace, native_trace_frame(thread, &native->frames[index]));
    }
    thread->whole = native->end == UNWIND_AT_ROOT && !(python->truncated && python->count);
    if (!thread->whole)
        trace_add_truncation(context);
    return python->gil;
}

void trace_release_modules(SamplerContext *context)
{
    ModuleList released = module_cache_sweep(context->modules, context->now, SWEEP_IDLE_TOO);
    VECTOR_FOR_EACH (module, &released) {
        unwinder_forget_module(context->unwinder, *module);
        python_names_forget_module(context->python_names, *module);
        journal_add(context->journal, EVENT_MODULE_GONE, 0)->module = *module;
    }
    VECTOR_FREE(&released);
}
