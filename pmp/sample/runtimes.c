#include "sample/runtimes.h"

#include "base/alloc.h"
#include "runtime/python/python.h"
#include "sample/task_table.h"

#define SEARCH_INTERVAL (50 * MILLISECOND)

enum { MOST_CANDIDATES = 12 };

static const RuntimeOps *const runtimes[] = {&python_runtime};

void runtimes_init(SamplerContext *context)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        VECTOR_PUSH(&context->runtimes_shared, runtimes[i]->create_shared());
}

void runtimes_deinit(SamplerContext *context)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        runtimes[i]->destroy_shared(context->runtimes_shared.items[i]);
    VECTOR_FREE(&context->runtimes_shared);
}

void runtimes_forget_module(SamplerContext *context, const Module *module)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        runtimes[i]->forget_module(context->runtimes_shared.items[i], module);
}

/* `seen` is a module on one of its stacks, or NULL. */
static Runtime find_runtime(WatchedProcess *process, size_t index, const Module *seen)
{
    LoadedModule modules[MOST_CANDIDATES], program = {0};
    size_t count = seen ? space_find_placements(process->space, seen, modules, MOST_CANDIDATES / 2) : 0;
    count += space_find_modules(process->space, runtimes[index]->library, modules + count,
                                MOST_CANDIDATES - count);
    if (!seen && !process->context->ticks && (process->context->options->pid_count || process->still))
        count += space_find_exporters(process->space, runtimes[index]->symbol, modules + count,
                                      MOST_CANDIDATES - count);
    space_find_modules(process->space, "", &program, 1);
    void *self = runtimes[index]->attach(process->context->runtimes_shared.items[index],
                                         process_memory(process), program, modules, count);
    if (self && process->context->options->locals)
        runtimes[index]->want_locals(self);
    for (size_t i = 0; self && process->still && i < process->still->threads.count; i++)
        runtimes[index]->introduce_thread(self, process->still->threads.items[i].tid,
                                          process->still->threads.items[i].thread_pointer);
    return (Runtime){self ? runtimes[index] : NULL, self};
}

bool runtimes_attach(WatchedProcess *process)
{
    for (size_t i = 0; i < COUNT_OF(runtimes) && !process->runtime.ops; i++)
        process->runtime = find_runtime(process, i, NULL);
    return process->runtime.ops;
}

static bool replace_runtime(WatchedProcess *process, size_t index, const Module *seen)
{
    Runtime found = find_runtime(process, index, seen);
    if (found.ops && process->runtime.ops && !found.ops->has_started(found.self)) {
        found.ops->detach(found.self);
        found.ops = NULL;
    }
    if (!found.ops) {
        process->image.runtime_search_due = process->context->now + SEARCH_INTERVAL;
        return false;
    }
    task_tables_clear(process);
    runtimes_detach(process);
    process->runtime = found;
    VECTOR_FOR_EACH (thread, &process->threads)
        (*thread)->seen.settled = (*thread)->seen.is_queued = false;
    process->activity.idle_cpu_time = -1;
    return true;
}

bool runtimes_find_on_stack(WatchedProcess *process, const NativeStack *stack)
{
    const SamplerContext *context = process->context;
    Runtime runtime = process->runtime;
    if ((runtime.ops && runtime.ops->has_started(runtime.self)) ||
        context->now < process->image.runtime_search_due)
        return false;
    for (size_t at = 0; at < stack->count; at++) {
        Module *module = stack->frames[at].module;
        if (!module || (at && module == stack->frames[at - 1].module))
            continue;
        for (size_t i = 0; i < COUNT_OF(runtimes); i++)
            if (runtimes[i]->is_in(context->runtimes_shared.items[i], module))
                return replace_runtime(process, i, module);
    }
    return false;
}

void runtimes_detach(WatchedProcess *process)
{
    if (process->runtime.ops)
        process->runtime.ops->detach(process->runtime.self);
    process->runtime = (Runtime){0};
}

bool runtimes_holds_gil(const WatchedThread *thread, MemoryMatch *proof)
{
    Runtime runtime = thread->process->runtime;
    return runtime.ops &&
           runtime.ops->holds_gil(runtime.self, thread->probe.tid, proof ? proof : &(MemoryMatch){0});
}
