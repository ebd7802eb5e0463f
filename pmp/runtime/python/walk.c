#include "runtime/python/walk.h"

#include "base/hash.h"
#include "runtime/python/code.h"
#include "runtime/python/gil.h"

enum {
    POINTER_TAGS = 3,
    MOST_STEPS = 1 << 16, /* which take some milliseconds */
};

typedef struct {
    const WalkPlan *plan;
    const Layout *layout;
    Walk *walk;
    size_t anchored; /* frames before this one know their anchor */
    Prefetch prefetch;
} Walker;

typedef struct {
    uint64_t address, frame, previous;
} CFrame;

static bool read_cframe(Walker *walker, uint64_t address, CFrame *cframe)
{
    const Layout *layout = walker->layout;
    const uint8_t *bytes = prefetch_read(&walker->prefetch, address, layout->cframe.previous + 8, ALONE);
    if (bytes)
        *cframe = (CFrame){address, field_64(bytes, layout->cframe.frame),
                           field_64(bytes, layout->cframe.previous)};
    return bytes;
}

static void anchor_frames(Walker *walker, uint64_t anchor)
{
    while (walker->anchored < walker->walk->count)
        walker->walk->frames[walker->anchored++].anchor = anchor;
}

RawFrame raw_frame(const Layout *layout, uint64_t address, const uint8_t *bytes)
{
    RawFrame frame = {.address = address,
                      .code = field_64(bytes, layout->frame.code) & ~(uint64_t)POINTER_TAGS};
    if (layout->version >= PYTHON(3, 11)) {
        frame.instruction = field_64(bytes, layout->frame.instruction);
    } else {
        int64_t last = (int32_t)field_32(bytes, layout->frame.instruction);
        frame.instruction = (uint64_t)(layout->version == PYTHON(3, 10) ? 2 * last : last);
    }
    if (layout->frame.copy_index)
        frame.copy_index = (uint16_t)field_32(bytes, layout->frame.copy_index);
    return frame;
}

static void leave_out_middle(Walker *walker)
{
    enum { QUARTER = MAX_RUNTIME_FRAMES / 4 };
    Walk *walk = walker->walk;
    walk->gap = 2 * (size_t)QUARTER;
    walk->count -= QUARTER;
    memmove(walk->frames + walk->gap, walk->frames + walk->count, QUARTER * sizeof *walk->frames);
    if (walker->anchored > walk->gap)
        walker->anchored = walker->anchored > walk->count ? walker->anchored - QUARTER : walk->gap;
}

/* Appends the chain from `address` on. In 3.11, `cframe` is that of the innermost eval loop. */
static bool follow_frames(Walker *walker, uint64_t address, CFrame cframe)
{
    const Layout *layout = walker->layout;
    Walk *walk = walker->walk;
    size_t size = layout_frame_size(layout);
    Neighbours neighbours = layout->version >= PYTHON(3, 11) ? STACKED : ALONE;
    uint64_t milestone = 0; /* Brent's test for a cycle */
    for (size_t step = 1; address; step++) {
        if (address == milestone)
            return false;
        if (address == walker->plan->stop_at) {
            walk->stopped_at = address;
            break;
        }
        if (step > MOST_STEPS) {
            walk->truncated = true;
            break;
        }
        milestone = step & (step - 1) ? milestone : address;
        const uint8_t *bytes = prefetch_read(&walker->prefetch, address, size, neighbours);
        if (!bytes)
            return false;
        uint64_t previous = field_64(bytes, layout->frame.previous);
        uint8_t entry = bytes[layout->frame.entry];
        if (frame_is_shim(layout, bytes)) {
            anchor_frames(walker, address);
        } else {
            if (walk->count == MAX_RUNTIME_FRAMES)
                leave_out_middle(walker);
            walk->frames[walk->count] = raw_frame(layout, address, bytes);
            walk->frames[walk->count++].state = (uint16_t)(walk->states.count - 1);
        }
        if (layout->version == PYTHON(3, 11) && entry) {
            anchor_frames(walker, cframe.address);
            if (previous && !read_cframe(walker, cframe.previous, &cframe))
                return false;
        }
        address = previous;
    }
    anchor_frames(walker, cframe.address);
    return true;
}

/* Takes the state's frames if it is the thread's own. Returns the next state in its list. */
static uint64_t visit_state(Walker *walker, uint64_t address)
{
    const Layout *layout = walker->layout;
    Walk *walk = walker->walk;
    const uint8_t *bytes = prefetch_read(&walker->prefetch, address, layout_thread_size(layout), ALONE);
    if (!bytes)
        return 0;
    uint64_t next = field_64(bytes, layout->thread.next), frame = field_64(bytes, layout->thread.frame);
    uint64_t thread_id = field_64(bytes, layout->thread.thread_id);
    bool is_own = span_contains(walker->plan->thread_ids, thread_id);
    if ((!is_own && address != walker->plan->adopted) || states_have(&walk->states, address))
        return next;
    walk->thread_id = is_own ? thread_id : walk->thread_id;
    CFrame cframe = {0};
    if (layout->cframe.previous)
        frame = frame && read_cframe(walker, frame, &cframe) ? cframe.frame : 0;
    /* States without frames can be many: one is made for each thread that this one starts. */
    if (walk->states.count < MOST_STATES)
        walk->states.addresses[walk->states.count++] = address;
    else if (frame)
        walk->states.addresses[MOST_STATES - 1] = address;
    if (layout->version != PYTHON(3, 11))
        cframe.address = 0;
    walk->torn |= !follow_frames(walker, frame, cframe);
    return next;
}

static void search_list(Walker *walker, uint64_t list)
{
    size_t known = walker->walk->count;
    const uint8_t *bytes = prefetch_read(&walker->prefetch, list, sizeof(uint64_t), ALONE);
    uint64_t state = bytes ? field_64(bytes, 0) : 0;
    for (size_t depth = 0; state && depth < walker->plan->search_depth && walker->walk->count == known;
         depth++)
        state = visit_state(walker, state);
}

static uint64_t read_gil_holder(Walker *walker)
{
    uint64_t gil = walker->plan->gil;
    const uint8_t *bytes =
        gil ? prefetch_read(&walker->prefetch, gil, gil_size(walker->layout), ALONE) : NULL;
    return bytes ? gil_holder(walker->layout, bytes) : 0;
}

void code_trust_add(CodeTrust *trust, uint64_t address)
{
    uint64_t bit = hash_number(address) % FAMILIAR_BITS;
    trust->familiar[bit / 64] |= (uint64_t)1 << bit % 64;
}

static size_t index_of(const uint64_t *addresses, size_t count, uint64_t address)
{
    size_t index = 0;
    while (index < count && addresses[index] != address)
        index++;
    return index;
}

static bool is_trusted(const CodeTrust *trust, uint64_t address)
{
    uint64_t bit = hash_number(address) % FAMILIAR_BITS;
    return trust->familiar[bit / 64] >> bit % 64 & 1 &&
           index_of(trust->suspects, MOST_SUSPECTS, address) == MOST_SUSPECTS;
}

bool code_is_trusted(const CodeTrust *trust, const RawFrame *frame)
{
    return !frame->fingerprint && is_trusted(trust, frame->code);
}

/* The innermost come first, since they are the first to end. */
static void fingerprint_untrusted(const Heap *heap, const CodeTrust *trust, Walk *walk)
{
    uint64_t codes[MOST_FINGERPRINTS];
    uint32_t fingerprints[MOST_FINGERPRINTS];
    size_t count = 0;
    for (size_t i = 0; i < walk->count && count < MOST_FINGERPRINTS; i++) {
        uint64_t code = walk->frames[i].code;
        if (!is_trusted(trust, code) && index_of(codes, count, code) == count)
            codes[count++] = code;
    }
    if (!count)
        return;
    code_fingerprint(heap, codes, count, fingerprints);
    for (size_t i = 0; i < walk->count; i++) {
        size_t index = index_of(codes, count, walk->frames[i].code);
        walk->frames[i].fingerprint = index < count ? fingerprints[index] : 0;
    }
}

size_t walk_thread(Memory memory, const WalkPlan *plan, Walk *walk)
{
    Walker walker; /* too large to clear */
    walker.plan = plan;
    walker.layout = &plan->layout;
    walker.walk = walk;
    walker.anchored = 0;
    memset(walk, 0, offsetof(Walk, reads));
    walk->count = 0;
    prefetch_start(&walker.prefetch, memory, &plan->predicted, &walk->reads);
    if (plan->adopted)
        visit_state(&walker, plan->adopted);
    for (size_t i = 0; i < plan->states.count; i++)
        visit_state(&walker, plan->states.addresses[i]);
    for (size_t i = 0; i < plan->list_count; i++)
        if (i + 1 < plan->list_count || !walk->count)
            search_list(&walker, plan->lists[i]);
    if (walk->torn)
        walk->count = walk->gap = 0;
    walk->gil_holder = walk->states.count ? read_gil_holder(&walker) : 0;
    walk->holds_gil = states_have(&walk->states, walk->gil_holder);
    fingerprint_untrusted(&(Heap){&plan->layout, memory}, &plan->trust, walk);
    return offsetof(Walk, frames) + walk->count * sizeof *walk->frames;
}
