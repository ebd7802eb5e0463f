#include "runtime/python/steady_root.h"

#include "base/alloc.h"

enum {
    FEWEST_FRAMES = 96, /* that are worth leaving out */
    LEAF_FRAMES = 32,   /* are always copied, and may come and go */
    OVERLAP = 4,      /* frames: a call's registers are saved by those below it, and pairing may be one off */
    FIRST_STREAK = 8, /* of samples. It doubles whenever a root that was relied on changes */
    MOST_DOUBLINGS = 10,
};

struct SteadyRoot {
    VECTOR(RawFrame) frames; /* leaf first */
    uint64_t stack_address;  /* the stack pointer of a native frame */
    VECTOR(uint8_t) stack;   /* from there to beyond the outermost call of the eval loop */
    unsigned streak, doublings;
    SpanList leaf_reads; /* of the last walk that stopped here */
};

void steady_root_destroy(SteadyRoot *root)
{
    if (!root)
        return;
    VECTOR_FREE(&root->frames);
    VECTOR_FREE(&root->stack);
    free(root);
}

/* NULL unless all were copied. */
static const uint8_t *copied_bytes(const RuntimeSample *sample, uint64_t address, size_t size)
{
    const StackWindow *window = &sample->capture->windows[WINDOW_OWN];
    uint64_t offset = address - window->address;
    return offset < window->size && size <= window->size - offset ? window->bytes + offset : NULL;
}

/* Dead frames leave their bytes behind, so the unwinder must have come by too. */
static bool still_stands(const SteadyRoot *root, const RuntimeSample *sample)
{
    const NativeStack *native = sample->native;
    size_t index = 0;
    while (index < native->count && native->frames[index].sp != root->stack_address)
        index++;
    const uint8_t *bytes = copied_bytes(sample, root->stack_address, root->stack.count);
    return root->stack.count && index < native->count && bytes &&
           !memcmp(bytes, root->stack.items, root->stack.count);
}

static bool is_relied_on(const SteadyRoot *root)
{
    return root && root->streak >= (unsigned)FIRST_STREAK << root->doublings;
}

static void end_streak(SteadyRoot *root)
{
    root->doublings += is_relied_on(root) && root->doublings < MOST_DOUBLINGS;
    root->streak = 0;
}

static bool is_one_whole_chain(const Walk *walk)
{
    return walk->states.count == 1 && !walk->gap && !walk->truncated && !walk->torn;
}

static size_t count_shared_frames(const SteadyRoot *root, const Walk *walk)
{
    size_t shared = 0;
    for (; shared < root->frames.count && shared < walk->count; shared++) {
        const RawFrame *old = &root->frames.items[root->frames.count - 1 - shared];
        const RawFrame *now = &walk->frames[walk->count - 1 - shared];
        if (old->address != now->address || old->code != now->code || old->instruction != now->instruction)
            break;
    }
    return shared;
}

/* Keeps the frames from index `first` on. */
static void keep(SteadyRoot *root, Placer *placer, const RuntimeSample *sample, const Walk *walk,
                 size_t first)
{
    const NativeStack *native = sample->native;
    uint32_t indexes[MAX_RUNTIME_FRAMES];
    placer_place(placer, walk, native, indexes);
    size_t inner = indexes[first - OVERLAP], outer = (size_t)indexes[walk->count - 1] + 1;
    end_streak(root);
    root->frames.count = root->stack.count = root->leaf_reads.count = 0;
    if (outer >= native->count || inner >= outer)
        return;
    root->stack_address = native->frames[inner].sp;
    size_t size = native->frames[outer].sp - root->stack_address;
    const uint8_t *bytes = copied_bytes(sample, root->stack_address, size);
    if (!bytes || !size)
        return;
    VECTOR_RESERVE(&root->stack, size);
    memcpy(root->stack.items, bytes, root->stack.count = size);
    for (size_t i = first; i < walk->count; i++)
        VECTOR_PUSH(&root->frames, walk->frames[i]);
}

void steady_root_learn(SteadyRoot **known, Placer *placer, const RuntimeSample *sample, const Walk *walk)
{
    if (placer->binary->version >= PYTHON(3, 11) || walk->count < FEWEST_FRAMES + LEAF_FRAMES ||
        !is_one_whole_chain(walk) || sample->native->gap || sample->native->end != UNWIND_AT_ROOT) {
        if (*known)
            end_streak(*known);
        return;
    }
    SteadyRoot *root = *known = *known ? *known : xcalloc(1, sizeof *root);
    size_t shared = count_shared_frames(root, walk);
    if (shared == root->frames.count && still_stands(root, sample))
        root->streak++;
    else
        keep(root, placer, sample, walk,
             LEAF_FRAMES + (shared < FEWEST_FRAMES + LEAF_FRAMES ? 0 : walk->count - shared));
}

void steady_root_shorten(const SteadyRoot *root, WalkPlan *plan)
{
    if (!is_relied_on(root) || plan->wants_locals)
        return;
    plan->stop_at = root->frames.items[0].address;
    if (root->leaf_reads.count)
        plan->predicted = root->leaf_reads;
}

bool steady_root_complete(SteadyRoot *root, const RuntimeSample *sample, Walk *walk)
{
    if (!root)
        return false;
    if (!is_one_whole_chain(walk) || walk->count + root->frames.count > COUNT_OF(walk->frames) ||
        !still_stands(root, sample) || walk->stopped_at != root->frames.items[0].address) {
        end_streak(root);
        return false;
    }
    memcpy(walk->frames + walk->count, root->frames.items, root->frames.count * sizeof *walk->frames);
    walk->count += root->frames.count;
    root->leaf_reads = walk->reads;
    return true;
}
