#include "runtime/python/frame_slots.h"

enum { SLOT = 8, REFERENCE_TAG = 1, SETUP_FINALLY = 122 };

/* PyTryBlock, up to 3.10. */
typedef struct {
    uint32_t opcode, handler, depth;
} Block;

void innermost_frames_keep(InnermostFrames *innermost, const Walk *walk, const DecodedFrame *decoded)
{
    innermost->count = 0;
    for (size_t i = 0; i < walk->count && i < INNERMOST_FRAMES && decoded[i].fingerprint; i++)
        innermost->frames[innermost->count++] = (PythonFrame){walk->frames[i], decoded[i]};
}

static const char *after_last(const char *text, char separator)
{
    const char *last = strrchr(text, separator);
    return last ? last + 1 : text;
}

bool frame_is_threading(const PythonFrame *frame, const char *name)
{
    const RuntimeFunction *function = frame->decoded.function;
    if (!function || !function->file || (name && strcmp(after_last(function->name, '.'), name) != 0))
        return false;
    return !strcmp(after_last(function->file, '/'), "threading.py") ||
           !strcmp(function->file, "<frozen threading>");
}

/* From 3.14 a slot may have a tag, or hold a small integer. */
static uint64_t object_in(uint64_t slot)
{
    uint64_t address = slot & ~(uint64_t)REFERENCE_TAG;
    return address % SLOT || address < SMALLEST_PAGE ? 0 : address;
}

uint64_t frame_globals(const Heap *heap, const PythonFrame *frame)
{
    return heap_word(heap, frame->raw.address, heap->layout->frame.globals);
}

uint64_t frame_first_variable(const Heap *heap, const PythonFrame *frame)
{
    return object_in(heap_word(heap, frame->raw.address, heap->layout->frame.locals));
}

static const CodeShape *shape_of(CodeShapes *shapes, const Heap *heap, const PythonFrame *frame)
{
    return code_shapes_find(shapes, heap, frame->raw.code, frame->decoded.fingerprint);
}

static uint64_t locate_value_stack(const Heap *heap, const PythonFrame *frame, const CodeShape *shape)
{
    const Layout *layout = heap->layout;
    return layout->frame.value_stack
               ? heap_word(heap, frame->raw.address, layout->frame.value_stack)
               : frame->raw.address + layout->frame.locals + (uint64_t)SLOT * shape->local_count;
}

static size_t keep_objects(uint64_t *slots, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (object_in(slots[i]))
            slots[kept++] = object_in(slots[i]);
    return kept;
}

size_t frame_read_slots(CodeShapes *shapes, const Heap *heap, const PythonFrame *frame, uint64_t *objects,
                        size_t room)
{
    const CodeShape *shape = shape_of(shapes, heap, frame);
    uint64_t stack = locate_value_stack(heap, frame, shape);
    uint64_t variables = (stack - frame->raw.address - heap->layout->frame.locals) / SLOT;
    size_t above = shape->stack_size < room ? shape->stack_size : room;
    size_t below = variables < room - above ? variables : room - above;
    size_t size = memory_read_some(heap->memory, stack - SLOT * below, objects, SLOT * (below + above));
    return keep_objects(objects, size / SLOT);
}

/* A `with` pushes its block once __enter__ has returned, and pops it before __exit__ is called. */
static size_t read_block_depths(const Heap *heap, const PythonFrame *frame, uint32_t depths[MOST_BLOCKS])
{
    const Layout *layout = heap->layout;
    uint32_t total = 0;
    Block blocks[MOST_BLOCKS];
    const MemoryRange ranges[] = {{frame->raw.address + layout->frame.block_count, sizeof total, &total},
                                  {frame->raw.address + layout->frame.blocks, sizeof blocks, blocks}};
    if (memory_read_ranges(heap->memory, ranges, 2) != 2 || total > MOST_BLOCKS)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < total; i++)
        if (blocks[i].opcode == SETUP_FINALLY)
            depths[count++] = blocks[i].depth;
    return count;
}

size_t frame_read_managers(CodeShapes *shapes, const Heap *heap, const PythonFrame *frame,
                           uint64_t objects[MOST_BLOCKS])
{
    const CodeShape *shape = shape_of(shapes, heap, frame);
    if (shape->may_release)
        return 0;
    uint32_t depths[MOST_BLOCKS];
    uint64_t offset = (frame->raw.instruction - frame->decoded.bytecode.address) / 2;
    size_t blocks = heap->layout->frame.blocks
                        ? read_block_depths(heap, frame, depths)
                        : code_shape_cleanup_depths(shape, offset, depths, MOST_BLOCKS);
    MemoryRange ranges[MOST_BLOCKS];
    size_t count = 0;
    uint64_t stack = 0;
    for (size_t i = 0; i < blocks; i++) {
        if (!depths[i] || depths[i] > shape->stack_size)
            continue;
        stack = stack ? stack : locate_value_stack(heap, frame, shape);
        ranges[count] = (MemoryRange){stack + (uint64_t)SLOT * (depths[i] - 1), SLOT, &objects[count]};
        count++;
    }
    return count ? keep_objects(objects, memory_read_ranges(heap->memory, ranges, count)) : 0;
}
