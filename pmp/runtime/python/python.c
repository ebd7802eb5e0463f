/* CPython as a RuntimeOps, and one thread's stack: planning its copy, and making frames of that. */
#include "runtime/python/python.h"

#include <stdio.h>

#include "base/alloc.h"
#include "runtime/python/adoption.h"
#include "runtime/python/locals.h"
#include "runtime/python/lock_holder.h"
#include "runtime/python/lock_wait.h"
#include "runtime/python/process.h"
#include "symbols/code_owner.h"

enum { FAILURES_BEFORE_NOTICE = 10 };

_Static_assert(sizeof(WalkPlan) <= sizeof(CopyPlan), "a plan must fit");

static bool python_holds_gil(void *self, pid_t tid, MemoryMatch *proof)
{
    Python *python = self;
    const Heap *heap = &python->heap;
    uint8_t gil[LARGEST_HEAD];
    if (!python->states.interpreters.count || !python->gil ||
        !memory_read(heap->memory, python->gil, gil, gil_size(heap->layout)))
        return false;
    uint64_t holder_id = heap_word(heap, gil_holder(heap->layout, gil), heap->layout->thread.thread_id);
    PythonThread *thread = process_find_thread(python, tid);
    if (!thread->thread_ids.size)
        process_identify(python, thread);
    *proof = gil_match(heap->layout, python->gil, gil);
    pid_t adopter = process_find_adopter(python, gil_holder(heap->layout, gil));
    return adopter ? adopter == tid : span_contains(thread->thread_ids, holder_id);
}

static size_t python_plan_copy(void *self, pid_t tid, CopyPlan *plan)
{
    Python *python = self;
    WalkPlan walk_plan;
    PythonThread *thread = process_find_thread(python, tid);
    if (!process_plan_walk(python, thread, &walk_plan))
        return 0;
    steady_root_shorten(thread->root, &walk_plan);
    memcpy(plan, &walk_plan, offsetof(WalkPlan, predicted.spans) + walk_plan.predicted.count * sizeof(Span));
    return sizeof(Walk) + (walk_plan.wants_locals ? LOCALS_ROOM : 0);
}

/* The locals follow the last frame. */
static size_t python_copy_frames(Memory memory, const void *bytes, void *copy, size_t room)
{
    const WalkPlan *plan = bytes;
    size_t size = room < sizeof(Walk) ? 0 : walk_thread(memory, plan, copy);
    if (size && plan->wants_locals && room - size >= LOCALS_ROOM)
        size += locals_read(&(Heap){&plan->layout, memory}, copy, (char *)copy + size);
    return size;
}

static bool take_copy(Python *python, const RuntimeSample *sample, Walk *walk)
{
    size_t head = offsetof(Walk, frames);
    if (!sample->copy || sample->copy_size < head)
        return false;
    memcpy(walk, sample->copy, head);
    size_t size = head + walk->count * sizeof *walk->frames;
    if (walk->count > COUNT_OF(walk->frames) || sample->copy_size - size > LOCALS_ROOM)
        return false;
    memcpy(walk, sample->copy, size);
    if (python->locals)
        memcpy(python->locals, (const char *)sample->copy + size,
               python->locals_size = sample->copy_size - size);
    return true;
}

static void python_want_locals(void *self)
{
    Python *python = self;
    python->locals = python->locals ? python->locals : xmalloc(LOCALS_ROOM);
}

static size_t count_eval_calls(const Walk *walk)
{
    size_t count = 0;
    for (size_t i = 0; i < walk->count; i++)
        count += !i || !walk->frames[i].anchor || walk->frames[i].anchor != walk->frames[i - 1].anchor;
    return count;
}

static bool lacks_a_state(const Python *python, const Walk *walk, size_t evals)
{
    return evals && !walk->torn &&
           (!walk->count || (python->states.interpreters.count > 1 && count_eval_calls(walk) < evals));
}

static void remember(Python *python, PythonThread *thread, Walk *walk)
{
    if (walk->thread_id)
        process_set_thread_id(python, thread, walk->thread_id);
    thread->states = walk->states;
    if (walk->stopped_at)
        return;
    spans_compact(&walk->reads);
    thread->predicted.count = 0;
    for (size_t i = 0; i < walk->reads.count; i++)
        VECTOR_PUSH(&thread->predicted, walk->reads.spans[i]);
}

/* Returns whether the walk is of the same moment as the capture. */
static bool obtain_walk(Python *python, PythonThread *thread, const RuntimeSample *sample, size_t evals,
                        Walk *walk, bool *wants_retry)
{
    bool copied = take_copy(python, sample, walk);
    if (copied && !walk->stopped_at)
        steady_root_learn(&thread->root, &python->placer, sample, walk);
    *wants_retry = copied && walk->stopped_at && !steady_root_complete(thread->root, sample, walk);
    copied &= !*wants_retry;
    if (!copied)
        process_walk(python, thread, sample->capture->memory, walk);
    size_t count = walk->count;
    remember(python, thread, walk);
    adoption_drop_foreign(python, thread, sample, evals, walk);
    /* First among the states that it made. */
    for (int search = 0; search < 2 && lacks_a_state(python, walk, evals); search++) {
        if (!(search ? adoption_find(python, thread, sample) : process_find_states(python, thread)))
            continue;
        process_walk(python, thread, sample->capture->memory, walk);
        remember(python, thread, walk);
        adoption_drop_foreign(python, thread, sample, evals, walk);
        copied = false;
    }
    if (!copied || walk->count != count)
        python->locals_size = 0;
    if (copied || sample->capture->asleep)
        return true;
    frame_validator_observe(&thread->validator, walk);
    process_walk(python, thread, sample->capture->memory, walk);
    adoption_drop_foreign(python, thread, sample, evals, walk);
    return false;
}

/* Keeps the frames in order, which interleaves those of a thread's several states. */
static void insert_frame(RuntimeStack *stack, RuntimeFrame frame)
{
    size_t place = stack->count;
    if (place == COUNT_OF(stack->frames)) {
        stack->truncated = true;
        return;
    }
    for (; place && stack->frames[place - 1].native_index > frame.native_index; place--)
        stack->frames[place] = stack->frames[place - 1];
    stack->frames[place] = frame;
    stack->count++;
}

static void find_gil_role(Python *python, const RuntimeSample *sample, const Walk *walk, RuntimeStack *stack)
{
    GilWait wait = gil_find_wait(&python->watcher, python->gil, sample);
    if (wait.in_take_gil)
        insert_frame(stack, (RuntimeFrame){&python_gil_wait, .native_index = (uint32_t)wait.native_index});
    stack->gil = walk->holds_gil && !wait.in_take_gil ? GIL_HELD : wait.waits ? GIL_WAITING : GIL_UNRELATED;
}

static void note_outcome(Python *python, const Walk *walk, const DecodedFrame *decoded, size_t evals)
{
    for (size_t i = 0; i < walk->count && !python->has_succeeded; i++)
        python->has_succeeded = decoded[i].function != &python_unknown_function;
    if (evals && !python->has_succeeded && ++python->failures == FAILURES_BEFORE_NOTICE)
        snprintf(python->problem, sizeof python->problem,
                 "The state of this Python %u.%u cannot be read, so its stacks are native only",
                 python->binary->version >> 8, python->binary->version & 0xff);
}

static bool is_in_extension(const Python *python, const NativeStack *native)
{
    size_t loop = placer_next_eval(&python->placer, native, 0);
    for (size_t i = 0; i < loop && loop < native->count; i++) {
        const Module *module = native->frames[i].module;
        if (module && module != python->binary->module && !code_owners_is_c_library(module))
            return true;
    }
    return false;
}

/* Returns whether the innermost frame is known, with its line. */
static bool validate(Python *python, PythonThread *thread, const RuntimeSample *sample, Walk *walk,
                     DecodedFrame *decoded)
{
    size_t count = walk->count;
    frame_validator_filter(&thread->validator, &python->placer, sample, walk, decoded);
    /* Only addresses were proved, and new code may have taken those over since the sample. That is likely
     * where the line is in doubt too, or where code has lately come and gone. */
    if (walk->count && (!decoded[0].line || python->code.trust.suspects[0]) &&
        !code_is_trusted(&python->code.trust, &walk->frames[0]))
        decoded[0].function = &python_unknown_function;
    return !count ||
           (walk->count == count && decoded[0].line && decoded[0].function != &python_unknown_function);
}

static MemoryMatch match_instruction(const Python *python, uint64_t frame)
{
    const Layout *layout = python->heap.layout;
    MemoryMatch match = {.address = frame + layout->frame.instruction,
                         .size = layout->version >= PYTHON(3, 11) ? 8 : 4};
    return memory_read(python->heap.memory, match.address, match.bytes, match.size) ? match
                                                                                    : (MemoryMatch){0};
}

static size_t python_find_loop(const void *self, const NativeStack *native)
{
    const Python *python = self;
    return placer_next_eval(&python->placer, native, 0);
}

/* Of a thread that has run on, the innermost frame's variables may be changing faster than they can be read.
 */
static void read_locals(Python *python, const Walk *walk, bool is_still)
{
    if (!python->locals || python->locals_size)
        return;
    python->locals_size = locals_read(&python->heap, walk, python->locals);
    size_t innermost = python->locals_size && !is_still ? strlen(python->locals) : 0;
    memmove(python->locals, python->locals + innermost, python->locals_size -= innermost);
}

static void place_frames(Python *python, const Walk *walk, const DecodedFrame *decoded,
                         const NativeStack *native, RuntimeStack *stack)
{
    size_t next_locals = 0;
    uint32_t indexes[MAX_RUNTIME_FRAMES], last = 0;
    placer_place(&python->placer, walk, native, indexes);
    stack->truncated = walk->truncated;
    for (size_t i = 0, is_in_gap = false; i < walk->count; i++) {
        const char *locals = next_locals < python->locals_size ? python->locals + next_locals : NULL;
        next_locals += locals ? strlen(locals) + 1 : 0;
        if (!is_in_gap && (indexes[i] == PLACED_IN_GAP || (i && i == walk->gap))) {
            insert_frame(stack, (RuntimeFrame){.native_index = last});
            is_in_gap = true;
        }
        if (indexes[i] == PLACED_IN_GAP)
            continue;
        if (is_in_gap)
            insert_frame(stack, (RuntimeFrame){.native_index = indexes[i]});
        is_in_gap = false;
        last = indexes[i];
        if (decoded[i].function)
            insert_frame(stack,
                         (RuntimeFrame){decoded[i].function, decoded[i].line, last, walk->frames[i].address,
                                        decoded[i].is_coroutine,
                                        decoded[i].function == &python_unknown_function ? NULL : locals});
    }
}

static void python_read_stack(void *self, const RuntimeSample *sample, RuntimeStack *stack)
{
    Python *python = self;
    stack->count = 0;
    stack->truncated = stack->has_unknown = false;
    stack->gil = GIL_UNRELATED;
    if (!python->binary->supported)
        return;
    PythonThread *thread = process_find_thread(python, sample->capture->tid);
    size_t evals = placer_count_evals(&python->placer, sample->native);
    thread->ran_since_named = true;
    python->innermost.count = 0;
    Walk walk;
    DecodedFrame decoded[MAX_RUNTIME_FRAMES];
    bool simultaneous = obtain_walk(python, thread, sample, evals, &walk, &stack->wants_retry);
    thread->runs_python |= evals || walk.count;
    code_cache_decode(&python->code, &python->heap, walk.frames, walk.count, !sample->capture->asleep,
                      decoded);
    note_outcome(python, &walk, decoded, evals);
    claims_note_stack(&python->claims, thread->tid, sample->capture->asleep || sample->call);
    if (simultaneous)
        innermost_frames_keep(&python->innermost, &walk, decoded);
    find_gil_role(python, sample, &walk, stack);
    if (!python->has_succeeded)
        return;
    uint64_t innermost = walk.count ? walk.frames[0].address : 0;
    if (!simultaneous && !validate(python, thread, sample, &walk, decoded) && !walk.holds_gil &&
        is_in_extension(python, sample->native))
        stack->same_call = match_instruction(python, innermost);
    read_locals(python, &walk, sample->capture->asleep);
    place_frames(python, &walk, decoded, sample->native, stack);
    /* The chain of frames is broken for a moment as the eval loop starts. */
    for (size_t i = 0;
         !walk.count && (i = placer_next_eval(&python->placer, sample->native, i)) < sample->native->count;
         i++)
        insert_frame(stack, (RuntimeFrame){&python_unknown_function, .native_index = (uint32_t)i});
    for (size_t i = 0; i < stack->count; i++)
        stack->has_unknown |= stack->frames[i].function == &python_unknown_function;
}

static const char *python_problem(const void *self)
{
    const Python *python = self;
    return *python->problem ? python->problem : NULL;
}

static void python_forget_handovers(void *self)
{
    Python *python = self;
    python->knows_handovers = false;
}

static bool python_is_in(void *shared, Module *module)
{
    return python_names_find_binary(shared, module);
}

static bool python_has_started(const void *self)
{
    const Python *python = self;
    return python->first_interpreter || !python->binary->supported;
}

const RuntimeOps python_runtime = {
    .library = "libpython",
    .symbol = "Py_GetVersion",
    .create_shared = python_names_create,
    .destroy_shared = python_names_destroy,
    .forget_module = python_names_forget_module,
    .is_in = python_is_in,
    .attach = python_attach,
    .has_started = python_has_started,
    .detach = python_detach,
    .problem = python_problem,
    .begin_tick = python_begin_tick,
    .forget_handovers = python_forget_handovers,
    .want_locals = python_want_locals,
    .introduce_thread = python_introduce_thread,
    .forget_thread = python_forget_thread,
    .thread_name = python_thread_name,
    .holds_gil = python_holds_gil,
    .plan_copy = python_plan_copy,
    .copy_frames = python_copy_frames,
    .find_loop = python_find_loop,
    .read_stack = python_read_stack,
    .find_wait = python_find_wait,
    .find_holder = python_find_holder,
};
