/* CPython as a RuntimeOps. */
#include "runtime/python/python.h"

/* clang-format off */
static void *create_shared(void) { return python_names_create(); }
static void destroy_shared(void *shared) { python_names_destroy(shared); }
static void forget_module(void *shared, const Module *module) { python_names_forget_module(shared, module); }
static void detach(void *self) { python_detach(self); }
static const char *problem(const void *self) { return python_problem(self); }
static GilReading begin_tick(void *self, pid_t tid) { return python_begin_tick(self, tid); }
static void forget_handovers(void *self) { python_forget_handovers(self); }
static void forget_thread(void *self, pid_t tid) { python_forget_thread(self, tid); }
static const char *thread_name(void *self, pid_t tid) { return python_thread_name(self, tid); }
static bool holds_gil(void *self, pid_t tid, MemoryMatch *proof) { return python_holds_gil(self, tid, proof); }
static size_t plan_copy(void *self, pid_t tid, CopyPlan *plan) { return python_plan_copy(self, tid, plan); }
static size_t find_loop(const void *self, const NativeStack *native) { return python_find_loop(self, native); }
/* clang-format on */

static void *attach(void *shared, pid_t tid, const LoadedModule *modules, size_t count)
{
    return python_attach(shared, tid, modules, count);
}

static void read_stack(void *self, const RuntimeSample *sample, RuntimeStack *stack)
{
    python_read_stack(self, sample, stack);
    for (size_t i = 0; i < stack->count; i++)
        stack->has_unknown |= stack->frames[i].function == &python_unknown_function;
}

const RuntimeOps python_runtime = {
    "libpython", create_shared,      destroy_shared,   forget_module, attach,      detach,
    problem,     begin_tick,         forget_handovers, forget_thread, thread_name, holds_gil,
    plan_copy,   python_copy_frames, find_loop,        read_stack,
};
