#include "runtime/python/lock_wait.h"

#include "runtime/python/process.h"

enum {
    /* Python/parking_lot.c keeps the address that a thread waits for just before its semaphore. */
    PARKED_ADDRESS = -8,
    FARTHEST_PARKING = 4096, /* from the stack pointer */
    /* In the ThreadHandle of Modules/_threadmodule.c: from the event that a joiner waits for to the
       pthread_t. */
    EVENT_TO_THREAD_ID = 32 - 57,
    MOST_THREADS_ASKED = 256,
};

/* The address of the PyMutex or PyEvent that it is parked on; or 0. */
static uint64_t parked_on(const Heap *heap, const NativeStack *native, uint64_t futex)
{
    bool is_on_stack = native->count && futex - native->frames[0].sp < FARTHEST_PARKING;
    return heap->layout->version >= PYTHON(3, 13) && is_on_stack ? heap_word(heap, futex, PARKED_ADDRESS) : 0;
}

static Object find_by_mutex(Python *python, uint64_t mutex)
{
    Object lock = object_read(&python->types, &python->heap, mutex - python->heap.layout->object.size);
    return lock.kind == TYPE_MUTEX_LOCK || lock.kind == TYPE_MUTEX_RLOCK ? lock : (Object){0};
}

static Object pick_by_semaphore(Python *python, Object *objects, size_t count, uint64_t semaphore)
{
    objects_read(&python->types, &python->heap, objects, count);
    for (size_t i = 0; i < count; i++)
        if (objects[i].state == semaphore &&
            (objects[i].kind == TYPE_SEMAPHORE_LOCK || objects[i].kind == TYPE_SEMAPHORE_RLOCK))
            return objects[i];
    return (Object){0};
}

/* Nothing leads from a semaphore to its lock, but the caller has the lock, or a method of it, in a slot. */
static Object find_by_semaphore(Python *python, const PythonFrame *frame, uint64_t semaphore)
{
    uint64_t slots[OBJECT_BATCH];
    Object objects[OBJECT_BATCH];
    size_t count = frame_read_slots(&python->shapes, &python->heap, frame, slots, OBJECT_BATCH), bound = 0;
    for (size_t i = 0; i < count; i++)
        objects[i].address = slots[i];
    Object lock = pick_by_semaphore(python, objects, count, semaphore);
    if (lock.address)
        return lock;
    for (size_t i = 0; i < count; i++)
        if (objects[i].kind == TYPE_BUILTIN_METHOD && objects[i].self)
            objects[bound++].address = objects[i].self;
    return pick_by_semaphore(python, objects, bound, semaphore);
}

static const DictItems *list_threads(Python *python)
{
    return threading_list_threads(&python->threading, &python->heap, states_main_interpreter(&python->states),
                                  python->tick);
}

/* Up to 3.12 a thread holds a Lock for as long as it lives. Returns its pthread_t, or 0. */
static uint64_t find_joined_by_lock(Python *python, const PythonFrame *frame, uint64_t lock)
{
    const DictItems *threads = list_threads(python);
    uint64_t self = frame_is_threading(frame, "_shutdown") ? 0 : frame_first_variable(&python->heap, frame);
    for (size_t i = 0, asked = 0; i < threads->count && asked < MOST_THREADS_ASKED; i++) {
        const DictItem *thread = &threads->items[i];
        if (self && thread->value != self)
            continue;
        asked++;
        if (dict_find_attribute(&python->heap, thread->value, "_tstate_lock").value == lock)
            return thread->hash;
    }
    return 0;
}

static uint64_t find_joined_by_event(Python *python, uint64_t event)
{
    uint64_t thread_id = heap_word(&python->heap, event, EVENT_TO_THREAD_ID);
    const DictItems *threads = list_threads(python);
    VECTOR_FOR_EACH (thread, threads)
        if (thread->hash == thread_id)
            return thread_id;
    return 0;
}

/* The main thread waits for the others in _shutdown. */
static bool is_joining(const PythonFrame *frame)
{
    return frame_is_threading(frame, "join") || frame_is_threading(frame, "_wait_for_tstate_lock") ||
           frame_is_threading(frame, "_shutdown");
}

static void describe_lock(Python *python, const Object *lock, RuntimeWait *wait)
{
    *wait = (RuntimeWait){
        .kind = OBJECT_LOCK, .address = lock->address, .type = type_is_rlock(lock->kind) ? "RLock" : "Lock"};
    lock_names_find(&python->lock_names, &python->heap, &python->innermost, lock->address, wait->name,
                    sizeof wait->name);
}

bool python_find_wait(void *self, const RuntimeSample *sample, uint64_t futex, RuntimeWait *wait)
{
    Python *python = self;
    const Heap *heap = &python->heap;
    const PythonFrame *frame = &python->innermost.frames[0];
    if (!python->innermost.count || heap->layout->version < PYTHON(3, 0))
        return false;
    uint64_t parked = parked_on(heap, sample->native, futex);
    Object lock = parked                                  ? find_by_mutex(python, parked)
                  : heap->layout->version < PYTHON(3, 14) ? find_by_semaphore(python, frame, futex)
                                                          : (Object){0};
    bool has_handles = heap->layout->version >= PYTHON(3, 13);
    if (has_handles ? !lock.address && parked && is_joining(frame) : lock.address && is_joining(frame)) {
        uint64_t joined = has_handles ? find_joined_by_event(python, parked)
                                      : find_joined_by_lock(python, frame, lock.address);
        *wait = (RuntimeWait){.kind = OBJECT_THREAD, .address = joined ? joined : futex, .type = "join"};
        return true;
    }
    if (!lock.address)
        return false;
    /* Condition.wait makes a Lock to sleep on. An RLock there is the condition's own, being taken back. */
    if (type_is_lock(lock.kind) && frame_is_threading(frame, "wait"))
        *wait = (RuntimeWait){
            .kind = OBJECT_CONDITION, .address = frame_first_variable(heap, frame), .type = "condition"};
    else
        describe_lock(python, &lock, wait);
    return true;
}
