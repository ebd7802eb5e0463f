#include "runtime/asyncio/await_chain.h"

enum {
    LONGEST_CHAIN = 4096,
    SLOT = 8,
    REFERENCE_TAG = 1,
    YIELD_FROM = 72,         /* the opcode, up to 3.10 */
    RESUMES_DELEGATION = 2,  /* a bit of RESUME's argument, from 3.11 */
    FRAME_FIELDS_READ = 112, /* of a generator's frame, up to 3.10; later up to its variables */
};

static ChainState decode_state(const AsyncioLayout *layout, int8_t state)
{
    return state < layout->states.created      ? CHAIN_TORN
           : state < layout->states.executing  ? CHAIN_SUSPENDED
           : state == layout->states.executing ? CHAIN_EXECUTING
                                               : CHAIN_FINISHED;
}

/* `started` is set for one that is suspended. */
static ChainState read_frame(const AsyncioLayout *layout, const Heap *heap, uint64_t generator,
                             uint64_t *address, uint8_t *bytes, bool *started)
{
    int8_t state = 0;
    if (layout->generator.state) {
        *address = generator + layout->generator.frame;
        const MemoryRange ranges[] = {{generator + layout->generator.state, sizeof state, &state},
                                      {*address, heap->layout->frame.locals, bytes}};
        if (heap->layout->frame.locals > LARGEST_HEAD || memory_read_ranges(heap->memory, ranges, 2) != 2)
            return CHAIN_TORN;
    } else {
        *address = heap_word(heap, generator, layout->generator.frame);
        if (!*address)
            return CHAIN_FINISHED;
        if (!memory_read(heap->memory, *address, bytes, FRAME_FIELDS_READ))
            return CHAIN_TORN;
        if (!layout->frame.state) {
            *started = (int32_t)field_32(bytes, heap->layout->frame.instruction) >= 0;
            return field_64(bytes, layout->frame.top) ? CHAIN_SUSPENDED : CHAIN_EXECUTING;
        }
        state = (int8_t)bytes[layout->frame.state];
    }
    *started = state != layout->states.created;
    return decode_state(layout, state);
}

/* Whether a suspended generator is in a `yield from`, by its next instruction. */
static bool delegates(const AsyncioLayout *layout, const Heap *heap, const RawFrame *frame)
{
    uint8_t unit[2] = {0};
    if (layout->bytecode) {
        uint64_t bytecode = heap_word(heap, frame->code, layout->bytecode) + heap->layout->bytes_data;
        return memory_read(heap->memory, bytecode + frame->instruction + sizeof unit, unit, sizeof unit) &&
               unit[0] == YIELD_FROM;
    }
    uint64_t next = frame->instruction + (heap->layout->version < PYTHON(3, 13) ? sizeof unit : 0);
    return memory_read(heap->memory, next, unit, sizeof unit) && unit[1] & RESUMES_DELEGATION;
}

static uint64_t read_awaited(const AsyncioLayout *layout, const Heap *heap, uint64_t frame,
                             const uint8_t *bytes)
{
    const Layout *python = heap->layout;
    uint64_t top = field_64(bytes, layout->frame.top), counted = SLOT * (uint64_t)(uint32_t)top;
    if (python->version == PYTHON(3, 10))
        top = field_64(bytes, python->frame.value_stack) + counted;
    else if (python->version >= PYTHON(3, 11) && python->version < PYTHON(3, 14))
        top = frame + python->frame.locals + counted;
    return heap_word(heap, top, -SLOT * (int64_t)layout->awaited_depth) & ~(uint64_t)REFERENCE_TAG;
}

/* Adds its frame, and moves `object` on to what it awaits. */
static ChainState step_into_generator(const AsyncioLayout *layout, const Heap *heap, Kind kind,
                                      uint64_t *object, AwaitChain *chain)
{
    uint8_t bytes[LARGEST_HEAD];
    uint64_t address = 0;
    bool started = false;
    ChainState state = read_frame(layout, heap, *object, &address, bytes, &started);
    chain->root = chain->root ? chain->root : address;
    if (state != CHAIN_SUSPENDED)
        return state;
    RawFrame frame = raw_frame(heap->layout, address, bytes);
    VECTOR_PUSH(&chain->frames, frame);
    bool awaits = started && (kind.name == KIND_COROUTINE || delegates(layout, heap, &frame));
    *object = awaits ? read_awaited(layout, heap, address, bytes) : 0;
    return frame.code && (*object || !awaits) ? CHAIN_SUSPENDED : CHAIN_TORN;
}

/* Its second field holds its variables, until it finishes. It keeps no line. */
static ChainState step_into_compiled(const Heap *heap, Kind kind, uint64_t *object, AwaitChain *chain)
{
    if (!heap_word(heap, *object, heap->layout->object.size + SLOT))
        return CHAIN_FINISHED;
    VECTOR_PUSH(&chain->frames, (RawFrame){.code = kind.code ? heap_word(heap, *object, kind.code) : 0,
                                           .instruction = NO_INSTRUCTION});
    *object = heap_word(heap, *object, kind.inner);
    return CHAIN_SUSPENDED;
}

static void reverse(RawFrames *frames)
{
    for (size_t i = 0; i < frames->count / 2; i++) {
        RawFrame frame = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = frame;
    }
}

ChainState await_chain_read(const AsyncioLayout *layout, Kinds *kinds, const Heap *heap, uint64_t coroutine,
                            AwaitChain *chain)
{
    chain->frames.count = chain->root = 0;
    uint64_t object = coroutine, milestone = 0; /* Brent's test for a cycle */
    for (size_t step = 1; object && step <= LONGEST_CHAIN; step++) {
        if (object == milestone)
            return CHAIN_TORN;
        milestone = step & (step - 1) ? milestone : object;
        Kind kind = kind_of_object(kinds, heap, object);
        bool is_root = !chain->frames.count;
        ChainState state = CHAIN_SUSPENDED;
        if (kind.name == KIND_COROUTINE || kind.name == KIND_GENERATOR)
            state = step_into_generator(layout, heap, kind, &object, chain);
        else if (kind.name == KIND_COMPILED)
            state = step_into_compiled(heap, kind, &object, chain);
        else
            object = kind.name == KIND_WRAPPER ? heap_word(heap, object, kind.inner) : 0;
        if (state != CHAIN_SUSPENDED)
            return state == CHAIN_FINISHED && !is_root ? CHAIN_TORN : state;
    }
    chain->is_cut = object != 0;
    reverse(&chain->frames);
    return chain->frames.count ? CHAIN_SUSPENDED : CHAIN_OPAQUE;
}
