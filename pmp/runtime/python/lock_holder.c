#include "runtime/python/lock_holder.h"

#include "runtime/python/process.h"

enum { MOST_HELD = 32, MUTEX_LOCKED = 1 };

typedef struct {
    size_t count;
    uint64_t addresses[MOST_HELD];
} HeldLocks;

/* The one that a thread waits on, and whose lock it has therefore let go of. */
typedef struct {
    uint64_t address, lock;
} AwaitedCondition;

static uint64_t lock_of_condition(const Heap *heap, uint64_t condition)
{
    return dict_find_attribute(heap, condition, "_lock").value;
}

/* The Lock that a `with` holds if it has left this on the value stack; or 0. */
static uint64_t managed_lock(Python *python, uint64_t left, uint64_t awaited_condition)
{
    const Heap *heap = &python->heap;
    Object manager = object_read(&python->types, heap, left);
    if (heap->layout->version < PYTHON(3, 14)) {
        if (manager.kind != TYPE_BUILTIN_METHOD && manager.kind != TYPE_METHOD)
            return 0;
        manager = object_read(&python->types, heap, manager.self);
    }
    /* Any class may have that name. */
    if (manager.kind == TYPE_CONDITION && manager.address != awaited_condition &&
        dict_find_attribute(heap, manager.address, "_waiters").value)
        manager = object_read(&python->types, heap, lock_of_condition(heap, manager.address));
    return type_is_lock(manager.kind) ? manager.address : 0;
}

/* False if the callers of this frame cannot be judged. */
static bool scan_frame(Python *python, const PythonFrame *frame, AwaitedCondition *awaited, HeldLocks *held)
{
    const Heap *heap = &python->heap;
    if (!frame->decoded.fingerprint)
        return false;
    /* Event.wait and Barrier.wait have the name too, but are callers of Condition.wait. */
    if (!awaited->address && frame_is_threading(frame, "wait")) {
        awaited->address = frame_first_variable(heap, frame);
        return awaited->address;
    }
    uint64_t left[MOST_BLOCKS];
    size_t count = frame_read_managers(&python->shapes, heap, frame, left);
    for (size_t i = 0; i < count && held->count < MOST_HELD; i++) {
        uint64_t lock = managed_lock(python, left[i], awaited->address);
        if (lock && awaited->address && !awaited->lock &&
            !(awaited->lock = lock_of_condition(heap, awaited->address)))
            return false;
        if (lock && lock != awaited->lock)
            held->addresses[held->count++] = lock;
    }
    return true;
}

/* The walk of its sample will not do: a frame that has ended since may now be another thread's. */
static HeldLocks scan_thread(Python *python, pid_t tid)
{
    Walk walk;
    DecodedFrame decoded[MAX_RUNTIME_FRAMES];
    process_walk(python, process_find_thread(python, tid), python->heap.memory, &walk);
    code_cache_decode(&python->code, &python->heap, walk.frames, walk.count, true, decoded);
    HeldLocks held = {0};
    AwaitedCondition awaited = {0};
    for (size_t i = 0; i < walk.count; i++) {
        pid_t adopter = process_find_adopter(python, walk.states.addresses[walk.frames[i].state]);
        if ((!adopter || adopter == tid) &&
            !scan_frame(python, &(PythonFrame){walk.frames[i], decoded[i]}, &awaited, &held))
            break;
    }
    return held;
}

/* The thread may move while it is read, so two scans must agree. */
static void add_claims(Python *python, pid_t tid, bool is_at_rest)
{
    HeldLocks first = scan_thread(python, tid);
    if (!first.count)
        return;
    HeldLocks second = scan_thread(python, tid);
    for (size_t i = 0; i < first.count; i++)
        for (size_t j = 0; j < second.count; j++)
            if (first.addresses[i] == second.addresses[j])
                VECTOR_PUSH(&python->claims.all,
                            (Claim){first.addresses[i], tid, is_at_rest ? UINT64_MAX : python->tick});
}

static pid_t find_claimant(Python *python, uint64_t lock)
{
    Map changed = claims_take_changed(&python->claims);
    for (size_t i = 0; i < changed.capacity; i++)
        if (changed.slots[i].used)
            add_claims(python, (pid_t)changed.slots[i].key, changed.slots[i].value);
    map_deinit(&changed);
    return claims_find(&python->claims, lock, python->tick);
}

/* A sem_t starts with its value, whose sign musl uses to say that there are waiters. */
static bool is_locked(const Heap *heap, const Object *lock)
{
    int32_t value = 0;
    if (lock->kind == TYPE_MUTEX_LOCK)
        return lock->state & MUTEX_LOCKED;
    return memory_read(heap->memory, lock->state, &value, sizeof value) && value <= 0;
}

pid_t python_find_holder(void *self, const RuntimeWait *wait)
{
    Python *python = self;
    if (wait->kind != OBJECT_LOCK)
        return wait->kind == OBJECT_THREAD ? process_tid_of(python, wait->address) : 0;
    Object lock = object_read(&python->types, &python->heap, wait->address);
    if (type_is_rlock(lock.kind))
        return process_tid_of(python, lock.owner);
    return type_is_lock(lock.kind) && is_locked(&python->heap, &lock) ? find_claimant(python, lock.address)
                                                                      : 0;
}
