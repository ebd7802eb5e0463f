#include "runtime/greenlet/greenlet.h"

#include <stdio.h>

#include "base/alloc.h"
#include "runtime/greenlet/search.h"
#include "runtime/python/dict.h"
#include "symbols/code_owner.h"

enum { NEWEST_MAJOR_VERSION = 3, LONGEST_STACK = 8192, FRAMES_THAT_TELL = 4, STACK_REGION = 64 << 10 };

#define MAIN_STACK_STOP UINT64_MAX

typedef struct {
    Python *python;
    bool has_implementation; /* from version 2, a C++ object that the Python one points to */
    GreenletSearch search;
    Map parked_mains;  /* a set: main greenlets that have been seen parked */
    Map stack_regions; /* a set: where other greenlets' stacks begin, in units of STACK_REGION */
    RawFrames frames;
} Greenlets;

/* The part of the thread's stack that is a greenlet's. Its first `saved` bytes are in `copy` while it is
 * parked. */
typedef struct {
    uint64_t start; /* 0 before it starts and after it ends */
    uint64_t stop, copy, saved;
} StackState;

static bool refuse(const Python *python, const char *version, Error *refusal)
{
    const Layout *layout = python->heap.layout;
    if (layout->free_threaded)
        return !error_set(refusal, "pmp cannot find the greenlets of a free-threaded Python");
    if (layout->version < PYTHON(3, 8))
        return !error_set(refusal, "pmp cannot find the greenlets of Python %u.%u", layout->version >> 8,
                          layout->version & 0xff);
    return (strtol(version, NULL, 10) > NEWEST_MAJOR_VERSION || !*version) &&
           !error_set(refusal, "greenlet %s is unknown to pmp", *version ? version : "of this version");
}

/* Up to 3.14, four bytes of padding come before the collector's lists. Debian 13's Python aligns a list's
 * head to four bytes, so there the first one starts in their place. */
static uint64_t find_generations(Python *python, Memory memory)
{
    const Layout *layout = python->heap.layout;
    uint64_t address =
        layout->runtime.generations
            ? python->interpreter_list - layout->runtime.interpreters + layout->runtime.generations
            : states_main_interpreter(&python->states) + layout->interpreter.generations;
    uint32_t padding = 0;
    memory_read(memory, address - sizeof padding, &padding, sizeof padding);
    return padding && layout->version < PYTHON(3, 15) ? address - sizeof padding : address;
}

static void *greenlet_attach(const TaskHost *host, Memory memory, Error *refusal)
{
    Python *python = parked_host(host);
    if (!python)
        return NULL;
    const Heap *heap = &python->heap;
    uint64_t modules = parked_modules(python), type = dict_find_global(heap, modules, "greenlet", "greenlet");
    char version[24] = "";
    if (!type)
        return NULL;
    string_read(heap, dict_find_global(heap, modules, "greenlet", "__version__"), version, sizeof version,
                NULL);
    if (refuse(python, version, refusal))
        return NULL;
    Greenlets *greenlets = xcalloc(1, sizeof *greenlets);
    greenlets->python = python;
    greenlets->has_implementation = strtol(version, NULL, 10) >= 2;
    greenlets->search.base_type = type;
    greenlets->search.generations = find_generations(python, memory);
    return greenlets;
}

static void greenlet_detach(void *self)
{
    Greenlets *greenlets = self;
    greenlet_search_deinit(&greenlets->search);
    map_deinit(&greenlets->parked_mains);
    map_deinit(&greenlets->stack_regions);
    VECTOR_FREE(&greenlets->frames);
    free(greenlets);
}

static bool greenlet_list(void *self, TaskMemory memory, size_t most, Addresses *tasks)
{
    Greenlets *greenlets = self;
    greenlet_search_run(&greenlets->search, greenlets->python->heap.layout, memory, tasks);
    tasks->count = tasks->count < most ? tasks->count : most;
    return tasks->count < most;
}

/* Returns the address of its StackState; the word that holds its innermost frame lies 56 bytes on from that
 * in version 1, and 48 later. The C++ object starts with a table of methods, in later releases a pointer
 * back, the exception being handled, and the arguments of a switch. */
static uint64_t locate_stack_state(const Greenlets *greenlets, const Heap *heap, uint64_t object)
{
    uint32_t body = heap->layout->object.size;
    if (!greenlets->has_implementation)
        return object + body;
    uint64_t implementation = heap_word(heap, object, body + 16);
    uint64_t header = heap_word(heap, implementation, 8) == object ? 16 : 8;
    uint64_t exception = heap->layout->version >= PYTHON(3, 11) ? 24 : 40;
    return implementation ? implementation + header + exception + 16 : 0;
}

/* From 3.12 the chain passes through the C stack. */
static bool follow_frames(Greenlets *greenlets, const Heap *heap, const StackState *stack, uint64_t top_frame)
{
    const Layout *layout = heap->layout;
    uint64_t address =
        layout->version < PYTHON(3, 11) ? top_frame : heap_word(heap, top_frame, layout->object.size + 8);
    uint64_t milestone = 0; /* Brent's test for a cycle */
    greenlets->frames.count = 0;
    for (size_t step = 1; address && greenlets->frames.count < LONGEST_STACK; step++) {
        uint8_t bytes[LARGEST_HEAD];
        uint64_t offset = address - stack->start;
        if (address == milestone || step > 2 * (size_t)LONGEST_STACK ||
            !memory_read(heap->memory, offset < stack->saved ? stack->copy + offset : address, bytes,
                         layout_frame_size(layout)))
            return false;
        milestone = step & (step - 1) ? milestone : address;
        if (!frame_is_shim(layout, bytes))
            VECTOR_PUSH(&greenlets->frames, raw_frame(layout, address, bytes));
        address = field_64(bytes, layout->frame.previous);
    }
    return true;
}

/* gevent's own switching is compiled, so the innermost frames are those that called it. */
static void describe_wait(const Trace *trace, TaskReading *task)
{
    static const struct {
        const char *file, *function, *wait;
        ObjectKind kind;
    } known[] = {
        {"gevent/hub.py", "sleep", "sleep", OBJECT_TIME},
        {"eventlet/greenthread.py", "sleep", "sleep", OBJECT_TIME},
        {"gevent/_socketcommon.py", NULL, "socket", OBJECT_SOCKET},
        {"gevent/_socket3.py", NULL, "socket", OBJECT_SOCKET},
        {"gevent/ssl.py", NULL, "socket", OBJECT_SOCKET},
        {"gevent/_ssl3.py", NULL, "socket", OBJECT_SOCKET},
        {"eventlet/hubs/__init__.py", "trampoline", "socket", OBJECT_SOCKET},
        {"gevent/thread.py", "acquire", "lock", OBJECT_LOCK},
        {"eventlet/semaphore.py", "acquire", "semaphore", OBJECT_LOCK},
        {"eventlet/queue.py", "get", "queue get", OBJECT_CONDITION},
    };
    task->wait = "switch";
    task->object_kind = OBJECT_CONDITION;
    for (size_t i = 0; i < trace->count && i < FRAMES_THAT_TELL; i++) {
        for (size_t row = 0; row < COUNT_OF(known); row++) {
            if (parked_frame_is(&trace->items[i], known[row].file, known[row].function)) {
                task->wait = known[row].wait;
                task->object_kind = known[row].kind;
                return;
            }
        }
        const char *file = trace->items[i].function->file;
        if (!file || (!strstr(file, "/gevent/") && !strstr(file, "/eventlet/")))
            return;
    }
}

/* gevent's have a name once something has set it or asked for it. */
static void read_name(const Greenlets *greenlets, const Heap *heap, uint64_t object, bool is_main,
                      TaskReading *task)
{
    uint64_t attributes = heap_word(
        heap, object, (int64_t)heap_word(heap, greenlets->search.base_type, heap->layout->type.dict_offset));
    uint64_t name = attributes ? dict_find(heap, attributes, "name").value : 0;
    if (name && type_find_base(heap, object_type(heap, name), "str") &&
        string_read(heap, name, task->name, sizeof task->name, NULL))
        return;
    char type[TASK_NAME_SIZE];
    type_read_name(heap, object_type(heap, object), type, sizeof type);
    const char *dot = strrchr(type, '.');
    snprintf(task->name, sizeof task->name, "%s", is_main ? "main greenlet" : dot ? dot + 1 : type);
}

static TaskState read_parked(Greenlets *greenlets, const Heap *heap, const StackState *stack,
                             uint64_t top_frame, TaskReading *task, Trace *trace)
{
    RawFrames *frames = &greenlets->frames;
    if (!follow_frames(greenlets, heap, stack, top_frame))
        return TASK_TORN;
    if (!frames->count)
        VECTOR_PUSH(frames, (RawFrame){0});
    if (!parked_decode(greenlets->python, frames->items, frames->count, trace))
        return TASK_TORN;
    describe_wait(trace, task);
    if (frames->count == LONGEST_STACK)
        VECTOR_PUSH(trace, (TraceFrame){.kind = TRACE_TRUNCATED});
    else
        task->root = frames->items[frames->count - 1].address;
    return TASK_PARKED;
}

static void greenlet_read(void *self, Memory memory, uint64_t address, TaskReading *task, Trace *trace)
{
    Greenlets *greenlets = self;
    const Heap heap = {greenlets->python->heap.layout, memory};
    uint8_t head[LARGEST_HEAD];
    StackState stack;
    if (!memory_read(memory, address, head, heap.layout->object.size) || object_is_freed(heap.layout, head) ||
        !greenlet_search_recognises(&greenlets->search, &heap, address))
        return;
    uint64_t state = locate_stack_state(greenlets, &heap, address);
    if (!state || !memory_read(memory, state, &stack, sizeof stack) || !stack.start)
        return;
    uint64_t top_frame = heap_word(&heap, state, greenlets->has_implementation ? 48 : 56);
    bool is_main = stack.stop == MAIN_STACK_STOP, is_running = !top_frame && !stack.saved;
    /* Any thread that touches the module gets a main greenlet. It is a task once it has let another run. */
    if (is_main && is_running && !map_find(&greenlets->parked_mains, address))
        return;
    read_name(greenlets, &heap, address, is_main, task);
    task->state = is_running ? TASK_RUNNING : read_parked(greenlets, &heap, &stack, top_frame, task, trace);
    Map *seen = is_main ? &greenlets->parked_mains : &greenlets->stack_regions;
    if (task->state == TASK_PARKED && seen->count < MOST_TASKS)
        map_insert(seen, is_main ? address : stack.stop / STACK_REGION);
}

static size_t greenlet_count_own_frames(const void *self, const Trace *trace, const FramePlace *places)
{
    const Greenlets *greenlets = self;
    const TraceFrame *root = &trace->items[trace->count - 1];
    if (root->kind != TRACE_NATIVE)
        return 0;
    /* Or it is the main greenlet of a thread whose stack others share. */
    uint64_t region = places[trace->count - 1].address / STACK_REGION;
    bool is_greenlet = code_owners_is_greenlet(root->module) || map_find(&greenlets->stack_regions, region) ||
                       map_find(&greenlets->stack_regions, region - 1);
    return is_greenlet ? trace->count : 0;
}

const TaskOps greenlet_tasks = {
    .noun = "greenlets",
    .attach = greenlet_attach,
    .detach = greenlet_detach,
    .list = greenlet_list,
    .read = greenlet_read,
    .count_own_frames = greenlet_count_own_frames,
};
