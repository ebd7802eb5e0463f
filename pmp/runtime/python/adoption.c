#include "runtime/python/adoption.h"

#include "base/alloc.h"

enum {
    MOVED_SINCE = 64 << 10, /* how much deeper a thread that was not paused may have gone */
    MOST_SEARCHED_BYTES = 1 << 20,
    MOST_CANDIDATES = 1024,
};

/* Whoever calls the eval loop keeps the frame, to release it afterwards. */
static bool stack_holds(const RuntimeSample *sample, uint64_t word)
{
    const NativeStack *native = sample->native;
    uint64_t high = native->frames[native->count - 1].sp, size = high - native->frames[0].sp;
    size = size < MOST_SEARCHED_BYTES ? size : MOST_SEARCHED_BYTES;
    uint8_t *bytes = xmalloc(size + 1);
    size = memory_read_some(sample->capture->memory, high - size, bytes, size);
    bool found = memmem(bytes, size, &word, sizeof word);
    free(bytes);
    return found;
}

/* `root` is a state's outermost frame, and the native stack is whole. */
static bool runs_here(const Python *python, const RuntimeSample *sample, const RawFrame *root)
{
    const NativeStack *native = sample->native;
    if (python->heap.layout->version < PYTHON(3, 11))
        return stack_holds(sample, root->address);
    return !root->anchor || (root->anchor + MOVED_SINCE >= native->frames[0].sp &&
                             root->anchor <= native->frames[native->count - 1].sp);
}

void adoption_drop_foreign(Python *python, PythonThread *thread, const RuntimeSample *sample, size_t evals,
                           Walk *walk)
{
    if (!walk->count || walk->truncated || sample->native->end != UNWIND_AT_ROOT)
        return;
    /* Before 3.11 the proof is costly. The usual thread has one state, and is in the eval loop. */
    bool is_usual = walk->states.count == 1 && !thread->adopted && evals;
    bool is_simultaneous = sample->copy || sample->capture->asleep;
    if (is_usual || (!is_simultaneous && !python->has_adoptions))
        return;
    bool foreign[MOST_STATES] = {false};
    for (size_t i = 0; i < walk->count; i++)
        if (i + 1 == walk->count || walk->frames[i + 1].state != walk->frames[i].state)
            foreign[walk->frames[i].state % MOST_STATES] = !runs_here(python, sample, &walk->frames[i]);
    size_t kept = 0, gap = 0;
    for (size_t i = 0; i < walk->count; i++) {
        gap = i == walk->gap && !foreign[walk->frames[i].state % MOST_STATES] ? kept : gap;
        if (!foreign[walk->frames[i].state % MOST_STATES])
            walk->frames[kept++] = walk->frames[i];
    }
    walk->count = kept;
    walk->gap = gap;
    for (size_t i = 0; i < walk->states.count; i++) {
        walk->holds_gil &= !foreign[i] || walk->states.addresses[i] != walk->gil_holder;
        if (foreign[i] && walk->states.addresses[i] == thread->adopted)
            thread->adopted = 0;
    }
}

bool adoption_find(Python *python, PythonThread *thread, const RuntimeSample *sample)
{
    if (python->scanned_at != python->tick || sample->native->end != UNWIND_AT_ROOT)
        return false;
    WalkPlan plan = {.layout = *python->heap.layout, .trust = python->code.trust};
    Walk *walk = xmalloc(sizeof *walk);
    uint64_t found = 0;
    for (size_t i = 0; i < python->states.entries.count && i < MOST_CANDIDATES && !found; i++) {
        plan.adopted = python->states.entries.items[i].address;
        walk_thread(sample->capture->memory, &plan, walk);
        const RawFrame *root = walk->count ? &walk->frames[walk->count - 1] : NULL;
        bool can_tell = root && (root->anchor || plan.layout.version < PYTHON(3, 11));
        if (can_tell && !states_have(&thread->states, plan.adopted) && runs_here(python, sample, root))
            found = plan.adopted;
    }
    free(walk);
    if (!found)
        return false;
    VECTOR_FOR_EACH (other, &python->threads)
        other->adopted = other->adopted == found ? 0 : other->adopted;
    thread->adopted = found;
    thread->next_scan = 0;
    python->has_adoptions = true;
    return true;
}
