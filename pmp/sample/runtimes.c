#include "sample/runtimes.h"

#include "base/alloc.h"
#include "runtime/python/python.h"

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

bool runtimes_attach(WatchedProcess *process)
{
    for (size_t i = 0; i < COUNT_OF(runtimes) && !process->runtime.ops; i++) {
        LoadedModule modules[8];
        size_t count = space_find_modules(process->space, runtimes[i]->library, modules, COUNT_OF(modules));
        void *self = runtimes[i]->attach(process->context->runtimes_shared.items[i],
                                         memory_of_thread(process->live_tid), modules, count);
        if (self)
            process->runtime = (Runtime){runtimes[i], self};
    }
    return process->runtime.ops;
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
