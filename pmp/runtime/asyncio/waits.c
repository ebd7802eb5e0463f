/* What a task waits for, by the function of asyncio that it is suspended in. */
#include "base/alloc.h"
#include "runtime/asyncio/loop.h"
#include "runtime/python/dict.h"

enum { MOST_CHILDREN = 1 << 16, REFERENCE_TAG = 1, DEEPEST_NESTING = 4, MOST_FUNCTIONS = 1 << 16 };

/* The first that fits. A NULL function is any. */
static const struct {
    const char *file, *function, *wait;
    ObjectKind kind;
} known_waits[] = {
    {"asyncio/tasks.py", "sleep", "sleep", OBJECT_TIME},
    {"asyncio/tasks.py", NULL, "task", OBJECT_THREAD},
    {"asyncio/taskgroups.py", NULL, "task", OBJECT_THREAD},
    {"asyncio/locks.py", "acquire", "lock", OBJECT_LOCK},
    {"asyncio/locks.py", NULL, "event", OBJECT_CONDITION},
    {"asyncio/queues.py", "get", "queue get", OBJECT_CONDITION},
    {"asyncio/queues.py", "put", "queue put", OBJECT_CONDITION},
    {"asyncio/streams.py", "_drain_helper", "write socket", OBJECT_SOCKET},
    {"asyncio/streams.py", "_wait_for_data", "read socket", OBJECT_SOCKET},
    {"asyncio/selector_events.py", NULL, "socket", OBJECT_SOCKET},
    {"asyncio/base_events.py", "serve_forever", "accept", OBJECT_EVENTS},
    {"asyncio/base_subprocess.py", "_wait", "child", OBJECT_CHILD},
};

static size_t find_known_wait(Asyncio *asyncio, const TraceFrame *leaf)
{
    if (asyncio->waits.count == MOST_FUNCTIONS)
        map_deinit(&asyncio->waits);
    uint64_t *known = map_insert(&asyncio->waits, (uintptr_t)leaf->function);
    if (!*known) {
        size_t row = 0;
        while (row < COUNT_OF(known_waits) &&
               !parked_frame_is(leaf, known_waits[row].file, known_waits[row].function))
            row++;
        *known = row + 1;
    }
    return *known - 1;
}

static bool is_pending_task(Asyncio *asyncio, const Heap *heap, uint64_t task)
{
    AwaitChain chain = {0};
    uint64_t coroutine = asyncio_coroutine_of(asyncio, heap, task);
    bool is_pending = coroutine && await_chain_read(&asyncio->layout, &asyncio->kinds, heap, coroutine,
                                                    &chain) != CHAIN_FINISHED;
    VECTOR_FREE(&chain.frames);
    return is_pending;
}

/* The first unfinished task in what is given to wait for: a task, a collection, a gather or a TaskGroup. */
static uint64_t find_awaited(Asyncio *asyncio, const Heap *heap, uint64_t object)
{
    for (int nesting = 0; object && nesting < DEEPEST_NESTING; nesting++) {
        KindName kind = kind_of_object(&asyncio->kinds, heap, object).name;
        if (kind == KIND_TASK || kind == KIND_PYTHON_TASK)
            return object;
        if (kind != KIND_SET && kind != KIND_LIST) {
            object = dict_find_attribute(heap, object, kind == KIND_FUTURE ? "_children" : "_tasks").value;
            continue;
        }
        Addresses *children = &asyncio->scratch;
        children->count = 0;
        (kind == KIND_SET ? set_read : list_read)(heap, object, MOST_CHILDREN, children);
        object = 0;
        VECTOR_FOR_EACH (child, children) {
            if (is_pending_task(asyncio, heap, *child))
                return *child;
            if (!object && heap_word(heap, *child, asyncio->layout.future.first_callback) &&
                kind_of_object(&asyncio->kinds, heap, *child).name == KIND_FUTURE)
                object = *child;
        }
    }
    return 0;
}

static uint64_t first_argument(const Asyncio *asyncio, const Heap *heap)
{
    return heap_word(heap, asyncio->chain.frames.items[0].address, heap->layout->frame.locals) &
           ~(uint64_t)REFERENCE_TAG;
}

void asyncio_describe_wait(Asyncio *asyncio, const Heap *heap, uint64_t waiter, const Trace *trace,
                           TaskReading *task)
{
    size_t row = trace->count ? find_known_wait(asyncio, trace->items) : COUNT_OF(known_waits);
    bool is_known = row < COUNT_OF(known_waits);
    task->wait = is_known ? known_waits[row].wait : "future";
    task->object_kind = is_known ? known_waits[row].kind : OBJECT_CONDITION;
    if (task->object_kind == OBJECT_LOCK &&
        kind_of_object(&asyncio->kinds, heap, first_argument(asyncio, heap)).name == KIND_SEMAPHORE)
        task->wait = "semaphore";
    if (is_known && task->object_kind != OBJECT_THREAD)
        return;
    task->awaited = find_awaited(asyncio, heap, waiter);
    if (!task->awaited && is_known)
        task->awaited = find_awaited(asyncio, heap, first_argument(asyncio, heap));
    /* wait_for can be given a plain future. */
    task->wait = task->awaited ? "task" : "future";
    task->object_kind = task->awaited ? OBJECT_THREAD : OBJECT_CONDITION;
}
