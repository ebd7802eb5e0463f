#include "runtime/python/placement.h"

enum {
    LARGEST_EVAL_FRAME = 1 << 20, /* a larger step is one to another stack */
    PROLOGUE_DEPTH = 2,           /* how deep the eval loop calls before it links its frame in */
};

static bool is_eval(const Binary *binary, const NativeFrame *frame)
{
    uint64_t address = frame->address - frame->is_return;
    return frame->module == binary->module &&
           (span_contains(binary->eval, address) || span_contains(binary->cold_eval, address));
}

/* 0 for the last frame. */
static uint64_t frame_size(const NativeStack *native, size_t index)
{
    uint64_t size = index + 1 < native->count ? native->frames[index + 1].sp - native->frames[index].sp : 0;
    return size < LARGEST_EVAL_FRAME ? size : 0;
}

size_t placer_count_evals(const Placer *placer, const NativeStack *native)
{
    size_t count = 0;
    for (size_t i = 0; i < native->count; i++)
        count += is_eval(placer->binary, &native->frames[i]);
    return count;
}

/* Searches from `start` on, and then before it. */
static uint32_t frame_holding(const NativeStack *native, uint64_t anchor, size_t start)
{
    for (size_t step = 0; step < native->count; step++) {
        size_t index = (start + step) % native->count;
        if (span_contains((Span){native->frames[index].sp, frame_size(native, index)}, anchor))
            return (uint32_t)index;
    }
    return (uint32_t)native->count;
}

uint32_t placer_next_eval(const Placer *placer, const NativeStack *native, size_t start)
{
    while (start < native->count && !is_eval(placer->binary, &native->frames[start]))
        start++;
    return (uint32_t)(start < native->count ? start : native->count);
}

static void place_by_anchor(const Placer *placer, const Walk *walk, const NativeStack *native,
                            uint32_t *indexes)
{
    for (size_t i = 0, last = 0; i < walk->count; i++) {
        uint64_t anchor = walk->frames[i].anchor;
        if (i && anchor == walk->frames[i - 1].anchor)
            indexes[i] = indexes[i - 1];
        else if (native->gap && anchor >= native->frames[native->gap - 1].sp &&
                 anchor < native->frames[native->gap].sp)
            indexes[i] = PLACED_IN_GAP;
        else if (anchor)
            indexes[i] = frame_holding(native, anchor, last);
        else /* the walk was cut before it came to the anchor */
            indexes[i] = placer_next_eval(placer, native, i ? last + 1 : 0);
        last = indexes[i] == PLACED_IN_GAP ? native->gap : indexes[i];
    }
}

/* With `by_size`, also takes the interpreter's frames that are as large as the eval loop's. */
static size_t list_evals(Placer *placer, const NativeStack *native, bool by_size, uint32_t *evals)
{
    size_t count = 0;
    for (size_t i = 0; i < native->count; i++) {
        const NativeFrame *frame = &native->frames[i];
        uint64_t size = frame_size(native, i);
        bool named = is_eval(placer->binary, frame);
        if (named && frame->is_return && size)
            placer->eval_frame_size = size;
        if (named ||
            (by_size && frame->module == placer->binary->module && size && size == placer->eval_frame_size))
            evals[count++] = (uint32_t)i;
    }
    return count;
}

/* Where either stack lacks its middle, the frames of each end pair off from that end. */
static void place_both_ends(const Walk *walk, const NativeStack *native, const uint32_t *evals, size_t count,
                            uint32_t *indexes)
{
    size_t near = 0; /* calls of the loop before the gap */
    while (near < count && (!native->gap || evals[near] < native->gap))
        near++;
    size_t far = native->gap ? count - near : count;
    bool whole = native->end == UNWIND_AT_ROOT && !walk->truncated;
    for (size_t i = 0; i < walk->count; i++) {
        size_t from_root = walk->count - i;
        if (i < near && (!walk->gap || i < walk->gap))
            indexes[i] = evals[i];
        else
            indexes[i] =
                whole && from_root <= far && i >= walk->gap ? evals[count - from_root] : PLACED_IN_GAP;
    }
}

/* Up to 3.10 each call of the eval loop runs one frame, so they pair off in order. */
static void place_by_count(Placer *placer, const Walk *walk, const NativeStack *native, uint32_t *indexes)
{
    uint32_t evals[MAX_NATIVE_FRAMES];
    size_t count = list_evals(placer, native, false, evals);
    if (native->gap || walk->gap) {
        place_both_ends(walk, native, evals, count, indexes);
        return;
    }
    bool whole = native->end == UNWIND_AT_ROOT && !walk->truncated;
    /* In a stripped file the cold part of the loop has no name. */
    if (whole && count < walk->count && !placer->binary->cold_eval.size) {
        size_t sized = list_evals(placer, native, true, evals);
        count = sized <= walk->count ? sized : list_evals(placer, native, false, evals);
    }
    /* The innermost call may not have linked its frame in yet. Any other surplus is at the root, as under a
     * greenlet. A frame without a call of its own is a generator into which an exception is being thrown. */
    size_t skipped = whole && count && count - 1 == walk->count && evals[0] <= PROLOGUE_DEPTH;
    size_t shared = whole && count && count < walk->count ? walk->count - count : 0;
    for (size_t i = 0; i < walk->count; i++) {
        size_t pair = i < shared ? 0 : i - shared + skipped;
        indexes[i] = pair < count ? evals[pair] : (uint32_t)native->count;
    }
}

void placer_place(Placer *placer, const Walk *walk, const NativeStack *native, uint32_t *indexes)
{
    if (placer->binary->version >= PYTHON(3, 11))
        place_by_anchor(placer, walk, native, indexes);
    else
        place_by_count(placer, walk, native, indexes);
}
