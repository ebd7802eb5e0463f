/* Reads a small interpreter that the input has damaged. The first byte picks a version; the rest is edits,
 * each of which overwrites a word with a number or with a pointer into the same memory. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "runtime/asyncio/asyncio.h"
#include "runtime/asyncio/loop.h"
#include "runtime/greenlet/search.h"
#include "runtime/python/line_table.h"
#include "runtime/python/process.h"
#include "runtime/python/python.h"
#include "runtime/python/value_text.h"

enum { OBJECT_SIZE = 1024, IS_POINTER = 0x8000, NATIVE_FRAMES = 4, EVAL_ADDRESS = 0x1000, THREAD_ID = 77 };
enum { TABLE = 512, RING = 640, NODE = 128 }; /* offsets in the objects of tasks */

enum {
    RUNTIME,
    INTERPRETER,
    STATE,
    CFRAME,
    FRAME,
    CALLER,
    CODE,
    TYPE,
    STRING,
    BYTES,
    DICT,
    KEYS,
    LOCK,
    LOCK_TYPE,
    METHOD,
    METHOD_TYPE,
    HANDLERS,
    FILE_NAME,
    FUNCTION_NAME,
    SEMAPHORE,
    TASK_SET,
    TASK,
    TASK_TYPE,
    COROUTINE,
    COROUTINE_TYPE,
    OBJECT_COUNT
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static _Alignas(8) uint8_t memory[OBJECT_COUNT * OBJECT_SIZE];

static uint64_t address_of(size_t object)
{
    return (uintptr_t)&memory[object * OBJECT_SIZE];
}

static void put(size_t object, size_t offset, uint64_t value)
{
    memcpy(&memory[object * OBJECT_SIZE + offset], &value, sizeof value);
}

static void build_frames(const Layout *layout)
{
    put(RUNTIME, 0, address_of(INTERPRETER));
    put(INTERPRETER, layout->interpreter.threads, address_of(STATE));
    put(STATE, layout->thread.thread_id, THREAD_ID);
    put(STATE, layout->thread.frame, address_of(layout->cframe.previous ? CFRAME : FRAME));
    put(CFRAME, layout->cframe.frame, address_of(FRAME));
    put(FRAME, layout->frame.previous, address_of(CALLER));
    put(FRAME, layout->frame.code, address_of(CODE));
    put(CALLER, layout->frame.code, address_of(CODE));
    put(CODE, 0, 1);
    put(CODE, layout->object.type, address_of(TYPE));
    put(CODE, layout->code.name, address_of(STRING));
    put(CODE, layout->code.file, address_of(STRING));
    put(CODE, layout->code.line_table, address_of(BYTES));
    put(TYPE, layout->type.name, (uintptr_t) "code");
    put(BYTES, layout->object.size, 16);
}

/* One dictionary plays sys.modules, the module, its _active and a thread. */
static void build_dictionary(const Layout *layout)
{
    bool is_2 = layout->version < PYTHON(3, 0), is_new = layout->version >= PYTHON(3, 11);
    const char *name = is_2 ? "_Thread__name" : "_name";
    put(STRING, layout->unicode.state, (1 | 8 | 16) << layout->unicode.kind_bit);
    put(STRING, layout->object.size, strlen(name));
    memcpy(&memory[STRING * OBJECT_SIZE + (is_2 ? layout->bytes_data : layout->unicode.ascii_data)], name,
           strlen(name) + 1);
    put(INTERPRETER, layout->interpreter.modules, address_of(DICT));
    put(TYPE, layout->type.flags, 1 << 29);
    put(TYPE, layout->type.dict_offset, 64);
    put(DICT, 64, address_of(DICT));
    put(DICT, layout->object.type, address_of(TYPE));
    put(DICT, layout->dict.used, 1);
    put(DICT, is_2 ? layout->dict.values : layout->dict.keys, address_of(KEYS));
    size_t entry = is_2 ? 0 : is_new ? 40 : 48;
    put(KEYS, 8, is_new ? 3 << 8 : 8);
    put(KEYS, is_new ? 24 : 32, 1);
    put(KEYS, entry + 8, address_of(STRING));
    put(KEYS, entry + 16, address_of(STRING));
}

static void put_string(const Layout *layout, size_t object, const char *text)
{
    put(object, layout->unicode.state, (1 | 8 | 16) << layout->unicode.kind_bit);
    put(object, layout->object.size, strlen(text));
    memcpy(&memory[object * OBJECT_SIZE + layout->unicode.ascii_data], text, strlen(text) + 1);
}

/* Both frames are inside a `with` on the lock that the thread waits for. The innermost is `function`. */
static void build_lock(const Layout *layout, const char *function)
{
    bool is_mutex = layout->version >= PYTHON(3, 14);
    put_string(layout, FILE_NAME, function ? "threading.py" : "own.py");
    put_string(layout, FUNCTION_NAME, function ? function : "work");
    put(CODE, layout->code.file, address_of(FILE_NAME));
    put(CODE, layout->code.name, address_of(FUNCTION_NAME));
    memory[CODE * OBJECT_SIZE + layout->code.stack_size] = 4;
    put(LOCK_TYPE, layout->type.name, (uintptr_t) "_thread.lock");
    put(LOCK_TYPE, layout->type.basic_size, is_mutex ? 24 : 40);
    put(LOCK, 0, 1);
    put(LOCK, layout->object.type, address_of(LOCK_TYPE));
    put(LOCK, layout->object.size, is_mutex ? 1 : address_of(SEMAPHORE) + 8);
    put(SEMAPHORE, 0, address_of(LOCK) + layout->object.size);
    put(METHOD_TYPE, layout->type.name, (uintptr_t) "builtin_function_or_method");
    put(METHOD, 0, 1);
    put(METHOD, layout->object.type, address_of(METHOD_TYPE));
    put(METHOD, layout->bound_self, address_of(LOCK));
    put(KEYS, layout->version >= PYTHON(3, 11) ? 24 : 32, 2);
    put(KEYS, layout->version >= PYTHON(3, 11) ? 72 : 80, address_of(STRING));
    put(KEYS, layout->version >= PYTHON(3, 11) ? 80 : 88, address_of(LOCK));
    put(HANDLERS, layout->object.size, 4);
    put(HANDLERS, layout->bytes_data, 0x03090880); /* from 0 for 8 to 9, at depth 1, cleaning up */
    if (layout->code.exception_table)
        put(CODE, layout->code.exception_table, address_of(HANDLERS));
    for (size_t frame = FRAME; frame <= CALLER; frame++) {
        put(frame, layout->frame.globals, address_of(DICT));
        put(frame, layout->frame.locals, address_of(is_mutex ? LOCK : METHOD));
        if (layout->frame.blocks) {
            put(frame, layout->frame.value_stack, address_of(frame) + layout->frame.locals);
            put(frame, layout->frame.block_count, 1);
            put(frame, layout->frame.blocks, 122);
            put(frame, layout->frame.blocks + 8, 1);
        } else {
            put(frame, layout->frame.instruction, address_of(CODE) + layout->code.bytecode);
        }
    }
}

/* One task, which is in a set and on a ring, and whose coroutine has yet to start. */
static Asyncio *build_tasks(Python *python)
{
    const Layout *layout = python->heap.layout;
    Asyncio *asyncio = xmalloc(sizeof *asyncio);
    *asyncio = (Asyncio){python, asyncio_layout_of_frames(layout), .eager_set = address_of(TASK_SET)};
    AsyncioLayout *own = &asyncio->layout;
    own->future = (typeof(own->future)){32, 40};
    own->task = (typeof(own->task)){64, 72, 80, layout->version >= PYTHON(3, 14) ? NODE : 0};
    own->lists = (typeof(own->lists)){RING, RING};
    put(TASK_SET, layout->object.size + 24, address_of(TASK_SET) + TABLE);
    put(TASK_SET, TABLE, address_of(TASK));
    for (size_t link = 0; link <= 8; link += 8) {
        put(STATE, RING + link, address_of(TASK) + NODE);
        put(TASK, NODE + link, address_of(STATE) + RING);
    }
    put(TASK_TYPE, layout->type.name, (uintptr_t) "_asyncio.Task");
    put(TASK, layout->object.type, address_of(TASK_TYPE));
    put(TASK, own->task.coroutine, address_of(COROUTINE));
    put(TASK, own->task.name, address_of(STRING));
    put(TASK, own->task.waiter, address_of(TASK));
    put(TASK, own->future.first_callback, 1);
    put(COROUTINE_TYPE, layout->type.name, (uintptr_t) "coroutine");
    put(COROUTINE, layout->object.type, address_of(COROUTINE_TYPE));
    size_t frame = own->generator.state ? own->generator.frame : TABLE;
    if (own->generator.state)
        memory[COROUTINE * OBJECT_SIZE + own->generator.state] = (uint8_t)own->states.created;
    else
        put(COROUTINE, own->generator.frame, address_of(COROUTINE) + frame);
    put(COROUTINE, frame + own->frame.top, 1);
    put(COROUTINE, frame + layout->frame.code, address_of(CODE));
    if (!own->generator.state)
        put(COROUTINE, frame + layout->frame.instruction,
            UINT64_C(0xfeffffffff)); /* in 3.10, the state too */
    return asyncio;
}

static void read_tasks(Asyncio *asyncio)
{
    enum { MOST = 16 };
    Memory direct = memory_of_thread(getpid());
    Addresses tasks = {0};
    Trace trace = {0};
    asyncio_tasks.list(asyncio, (TaskMemory){direct, direct}, MOST, &tasks);
    if (tasks.count > MOST)
        abort();
    VECTOR_FOR_EACH (address, &tasks) {
        TaskReading task = {0};
        trace.count = 0;
        asyncio_tasks.read(asyncio, direct, *address, &task, &trace);
        if (!memchr(task.name, 0, sizeof task.name) || (task.state == TASK_PARKED && !trace.count))
            abort();
    }
    VECTOR_FREE(&tasks);
    VECTOR_FREE(&trace);
}

/* Slow, as it tries again and again to mend each broken list. */
static void search_for_greenlets(const Layout *layout)
{
    Memory direct = memory_of_thread(getpid());
    Addresses tasks = {0};
    GreenletSearch search = {.generations = address_of(TASK) + NODE, .base_type = address_of(TASK_TYPE)};
    greenlet_search_run(&search, layout, (TaskMemory){direct, direct}, &tasks);
    greenlet_search_deinit(&search);
    VECTOR_FREE(&tasks);
}

static void damage(Cursor *input, size_t edits)
{
    for (; edits && input->left; edits--) {
        size_t object = cursor_unsigned(input, 1) % OBJECT_COUNT, offset = cursor_unsigned(input, 1) / 2 * 8;
        uint64_t value = cursor_unsigned(input, 2);
        if (value & IS_POINTER)
            put(object, offset, address_of(value % 256 % OBJECT_COUNT) + (value >> 8 & 127) / 16 * 8);
        else
            put(object, offset, (value & 255) << (value >> 8 & 63));
    }
}

/* Later versions get the offsets of 3.12 and their own behaviour. */
static Layout choose_layout(unsigned choice)
{
    uint32_t version = choice % 11 ? PYTHON(3, 5 + choice % 11) : PYTHON(2, 7);
    Layout layout;
    if (!layout_init(&layout, version, NULL))
        layout_init(&layout, PYTHON(3, 12), NULL);
    layout.version = version;
    if (version >= PYTHON(3, 14)) {
        layout.frame.copy_index = 72;
        layout.frame.locals = 80;
        layout.code.copies = 176;
    }
    return layout;
}

static void read_as_tables(const uint8_t *data, size_t size, uint32_t version)
{
    LineTable lines = {0};
    line_table_decode(&lines, version, 1, data, size);
    line_table_find(&lines, (uint32_t)size);
    VECTOR_FREE(&lines);

    uint64_t description[DEBUG_OFFSETS_SIZE / 8] = {0, version << 16};
    memcpy(description, "xdebugpy", 8);
    for (size_t i = 2; i < COUNT_OF(description) && i < size; i++)
        description[i] = (uint64_t)data[i] * 8;
    Layout layout;
    if (layout_init(&layout, version, (const uint8_t *)description) &&
        layout_code_size(&layout) > LARGEST_HEAD)
        abort();
}

static void find_wait_and_holder(Python *python, const Capture *capture)
{
    static NativeStack native = {.count = 1};
    native.frames[0].sp = address_of(python->binary->version >= PYTHON(3, 14) ? SEMAPHORE : RUNTIME);
    RuntimeWait wait = {0};
    if (!python_runtime.find_wait(python, &(RuntimeSample){.capture = capture, .native = &native},
                                  address_of(SEMAPHORE) + 8, &wait))
        return;
    pid_t holder = python_runtime.find_holder(python, &wait);
    if (!memchr(wait.name, 0, sizeof wait.name) || (holder && holder != capture->tid))
        abort();
}

static void sample(Python *python, bool asleep)
{
    static NativeStack native = {.count = NATIVE_FRAMES};
    static RuntimeStack stack;
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        native.frames[i] = (NativeFrame){.address = EVAL_ADDRESS * (i % 2), .sp = address_of(CFRAME + i - 1)};
    Capture capture = {getpid(), memory_of_thread(getpid()), .asleep = asleep};
    capture.windows[0] = (StackWindow){(uintptr_t)memory, memory, sizeof memory};
    python_begin_tick(python, capture.memory);
    process_find_thread(python, capture.tid)->thread_ids = (Span){THREAD_ID, 1};
    python_runtime.read_stack(python, &(RuntimeSample){.capture = &capture, .native = &native}, &stack);
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frames[i].native_index > NATIVE_FRAMES ||
            (i && stack.frames[i].native_index < stack.frames[i - 1].native_index))
            abort();
    find_wait_and_holder(python, &capture);
    python_thread_name(python, capture.tid);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor input = cursor_over(data, size);
    Binary binary = {.supported = true, .eval = {EVAL_ADDRESS, 1}};
    binary.layout = choose_layout((unsigned)cursor_unsigned(&input, 1));
    binary.version = binary.layout.version;
    read_as_tables(data, size, binary.version);
    memset(memory, 0, sizeof memory);
    build_frames(&binary.layout);
    build_dictionary(&binary.layout);
    static const char *const functions[] = {NULL, "wait", "join", "_shutdown", "__enter__"};
    if (binary.version >= PYTHON(3, 0))
        build_lock(&binary.layout, functions[size % COUNT_OF(functions)]);

    PythonNames *names = python_names_create();
    Python *python = xcalloc(1, sizeof *python);
    python->binary = python->placer.binary = python->watcher.binary = &binary;
    python->heap.layout = &binary.layout;
    python->code.names = names;
    python->interpreter_list = address_of(RUNTIME);
    python->gil = address_of(RUNTIME) + 8;
    python_runtime.want_locals(python);
    Asyncio *asyncio = binary.version >= PYTHON(3, 8) ? build_tasks(python) : NULL;
    ThreadName name = {.object = address_of(DICT)};
    for (size_t round = 0; round < 3; round++) {
        damage(&input, size / 12 + 1);
        sample(python, round != 1);
        thread_name_update(&name, &python->heap, true);
        value_text(&python->heap, address_of(DICT));
        if (asyncio)
            read_tasks(asyncio);
    }
    if (asyncio && size % 8 == 0)
        search_for_greenlets(&binary.layout);
    if (asyncio)
        asyncio_tasks.detach(asyncio);
    free(name.text);
    python_detach(python);
    python_names_destroy(names);
    return 0;
}
