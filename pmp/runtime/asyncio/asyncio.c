#include "runtime/asyncio/asyncio.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "runtime/asyncio/loop.h"
#include "runtime/python/dict.h"

enum { MOST_STATES_LISTED = 4096 };

/* The module is a library of its own, or built into the interpreter. */
static bool read_debug_section(const TaskHost *host, const Python *python,
                               uint64_t words[ASYNCIO_DEBUG_WORDS])
{
    LoadedModule modules[4] = {{python->binary->module, 0}};
    size_t count = 1 + space_find_modules(host->space, "_asyncio.", modules + 1, COUNT_OF(modules) - 1);
    for (size_t i = 0; i < count; i++) {
        const ElfFile *file = module_file(modules[i].module);
        Cursor section = elf_file_contents(file, elf_file_section(file, ".AsyncioDebug"));
        if (section.left >= ASYNCIO_DEBUG_WORDS * sizeof *words) {
            memcpy(words, section.next, ASYNCIO_DEBUG_WORDS * sizeof *words);
            return true;
        }
    }
    return false;
}

static bool find_layout(const TaskHost *host, const Python *python, AsyncioLayout *layout)
{
    const Heap *heap = &python->heap;
    uint64_t task = dict_find_global(heap, parked_modules(python), "_asyncio", "Task");
    uint64_t future = heap_word(heap, task, heap->layout->type.base), debug[ASYNCIO_DEBUG_WORDS];
    uint32_t size = heap->layout->type.basic_size;
    *layout = asyncio_layout_of_frames(heap->layout);
    return heap->layout->version >= PYTHON(3, 8) &&
           (!task || asyncio_layout_add_tasks(layout, heap->layout, heap_word(heap, future, size),
                                              heap_word(heap, task, size),
                                              read_debug_section(host, python, debug) ? debug : NULL));
}

static void *asyncio_attach(const TaskHost *host, Memory memory __attribute__((unused)), Error *refusal)
{
    Python *python = parked_host(host);
    if (!python)
        return NULL;
    const Heap *heap = &python->heap;
    uint32_t version = heap->layout->version;
    uint64_t modules = parked_modules(python);
    /* That name is the package's once asyncio.tasks has been imported to its end. */
    if (!dict_find_global(heap, modules, "asyncio", "gather"))
        return NULL;
    AsyncioLayout layout;
    uint64_t registry = dict_find_global(heap, modules, "asyncio.tasks",
                                         version < PYTHON(3, 12) ? "_all_tasks" : "_scheduled_tasks");
    uint64_t weak_set = registry ? dict_find_attribute(heap, registry, "data").value : 0;
    if (!weak_set || !find_layout(host, python, &layout)) {
        error_set(refusal, "the asyncio of this Python %u.%u is unknown to pmp", version >> 8,
                  version & 0xff);
        return NULL;
    }
    Asyncio *asyncio = xmalloc(sizeof *asyncio);
    *asyncio = (Asyncio){.python = python,
                         .layout = layout,
                         .weak_set = weak_set,
                         .eager_set = dict_find_global(heap, modules, "asyncio.tasks", "_eager_tasks")};
    return asyncio;
}

static void asyncio_detach(void *self)
{
    Asyncio *asyncio = self;
    map_deinit(&asyncio->kinds);
    map_deinit(&asyncio->waits);
    VECTOR_FREE(&asyncio->chain.frames);
    VECTOR_FREE(&asyncio->scratch);
    free(asyncio);
}

static void list_ring(const Asyncio *asyncio, TaskMemory memory, uint64_t head, size_t most, Addresses *tasks)
{
    size_t first = tasks->count;
    ring_read(memory, head, RING_FORWARD, most - first, tasks);
    for (size_t i = first; i < tasks->count; i++)
        tasks->items[i] -= asyncio->layout.task.node;
}

/* Each thread state has a list, and the interpreter takes over those of threads that end. */
static void list_rings(const Asyncio *asyncio, TaskMemory memory, size_t most, Addresses *tasks)
{
    const Heap heap = {asyncio->python->heap.layout, memory.cached};
    uint64_t interpreter = states_main_interpreter(&asyncio->python->states);
    list_ring(asyncio, memory, interpreter + asyncio->layout.lists.interpreter, most, tasks);
    Map seen = {0};
    for (uint64_t state = heap_word(&heap, interpreter, heap.layout->interpreter.threads);
         state && seen.count < MOST_STATES_LISTED && !(*map_insert(&seen, state))++;
         state = heap_word(&heap, state, heap.layout->thread.next))
        list_ring(asyncio, memory, state + asyncio->layout.lists.thread, most, tasks);
    map_deinit(&seen);
}

static bool asyncio_list(void *self, TaskMemory memory, size_t most, Addresses *tasks)
{
    Asyncio *asyncio = self;
    const Heap heap = {asyncio->python->heap.layout, memory.cached};
    set_read(&heap, asyncio->weak_set, most, tasks);
    VECTOR_FOR_EACH (reference, tasks)
        *reference = heap_word(&heap, *reference, heap.layout->object.size);
    set_read(&heap, asyncio->eager_set, most - tasks->count, tasks);
    if (asyncio->layout.task.node)
        list_rings(asyncio, memory, most, tasks);
    asyncio->has_had_tasks |= tasks->count > 0;
    return tasks->count < most;
}

static uint64_t read_field(Asyncio *asyncio, const Heap *heap, uint64_t task, uint32_t offset,
                           const char *name)
{
    KindName kind = kind_of_object(&asyncio->kinds, heap, task).name;
    return kind == KIND_TASK          ? heap_word(heap, task, offset)
           : kind == KIND_PYTHON_TASK ? dict_find_attribute(heap, task, name).value
                                      : 0;
}

uint64_t asyncio_coroutine_of(Asyncio *asyncio, const Heap *heap, uint64_t task)
{
    return read_field(asyncio, heap, task, asyncio->layout.task.coroutine, "_coro");
}

/* From 3.12 a task without a name has only its number, until the name is asked for. */
static bool read_name(Asyncio *asyncio, const Heap *heap, uint64_t address, TaskReading *task)
{
    enum { DIGIT_BITS = 30, COUNT_SHIFT = 3 };
    uint64_t name = read_field(asyncio, heap, address, asyncio->layout.task.name, "_name");
    if (kind_of_object(&asyncio->kinds, heap, name).name != KIND_INTEGER)
        return name && string_read(heap, name, task->name, sizeof task->name, NULL);
    struct {
        uint64_t tag;
        uint32_t digits[2];
    } body;
    if (!memory_read(heap->memory, name + heap->layout->object.size, &body, sizeof body))
        return false;
    uint64_t high = body.tag >> COUNT_SHIFT > 1 ? body.digits[1] : 0;
    snprintf(task->name, sizeof task->name, "Task-%" PRIu64, high << DIGIT_BITS | body.digits[0]);
    return true;
}

/* A future hands its callbacks to the loop as it finishes, and one of them is its waiter's wake-up. */
static bool is_ready(Asyncio *asyncio, const Heap *heap, uint64_t waiter)
{
    KindName kind = kind_of_object(&asyncio->kinds, heap, waiter).name;
    if (kind != KIND_FUTURE && kind != KIND_TASK)
        return !waiter || kind == KIND_NONE;
    return !heap_word(heap, waiter, asyncio->layout.future.first_callback) &&
           !heap_word(heap, heap_word(heap, waiter, asyncio->layout.future.callbacks),
                      heap->layout->object.size);
}

static TaskState read_suspended(Asyncio *asyncio, const Heap *heap, uint64_t waiter, TaskReading *task,
                                Trace *trace)
{
    const AwaitChain *chain = &asyncio->chain;
    if (chain->is_cut && !parked_decode(asyncio->python, &(RawFrame){0}, 1, trace))
        return TASK_TORN;
    if (!parked_decode(asyncio->python, chain->frames.items, chain->frames.count, trace))
        return TASK_TORN;
    if (is_ready(asyncio, heap, waiter))
        return TASK_READY;
    asyncio_describe_wait(asyncio, heap, waiter, trace, task);
    return TASK_PARKED;
}

static void asyncio_read(void *self, Memory memory, uint64_t address, TaskReading *task, Trace *trace)
{
    Asyncio *asyncio = self;
    const Heap heap = {asyncio->python->heap.layout, memory};
    uint64_t coroutine = asyncio_coroutine_of(asyncio, &heap, address);
    ChainState state =
        coroutine ? await_chain_read(&asyncio->layout, &asyncio->kinds, &heap, coroutine, &asyncio->chain)
                  : CHAIN_FINISHED;
    if (state == CHAIN_FINISHED)
        return;
    uint64_t waiter = read_field(asyncio, &heap, address, asyncio->layout.task.waiter, "_fut_waiter");
    if (state == CHAIN_OPAQUE) { /* only its waiting shows that it has not finished */
        if (is_ready(asyncio, &heap, waiter))
            return;
        VECTOR_PUSH(&asyncio->chain.frames, (RawFrame){0});
    }
    task->root = asyncio->chain.root;
    if (!read_name(asyncio, &heap, address, task) || state == CHAIN_TORN)
        task->state = TASK_TORN;
    else
        task->state =
            state == CHAIN_EXECUTING ? TASK_RUNNING : read_suspended(asyncio, &heap, waiter, task, trace);
}

/* Beneath the outermost coroutine lies the event loop. */
static size_t asyncio_count_own_frames(const void *self, const Trace *trace, const FramePlace *places)
{
    size_t count = ((const Asyncio *)self)->has_had_tasks ? trace->count : 0;
    while (count && !places[count - 1].is_coroutine)
        count--;
    return count;
}

const TaskOps asyncio_tasks = {
    .noun = "asyncio tasks",
    .attach = asyncio_attach,
    .detach = asyncio_detach,
    .lists_quickly = true,
    .shares_stack = true,
    .list = asyncio_list,
    .read = asyncio_read,
    .count_own_frames = asyncio_count_own_frames,
};
