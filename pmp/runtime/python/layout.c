#include "runtime/python/layout.h"

#include <string.h>

#include "base/alloc.h"

/* Runs of fields that several versions have in common. */
#define OBJECTS                                                                                              \
    .object = {.type = 8, .size = 16}, .module_dict = 16, .type.name = 24, .type.basic_size = 32,            \
    .type.flags = 168, .type.members = 240, .type.base = 256, .type.dict_offset = 288
#define OBJECTS_3(ascii, compact)                                                                            \
    OBJECTS, .bytes_data = 32, .tuple_items = 24, .bound_self = 24,                                          \
             .dict = {.used = 16, .keys = 32, .values = 40},                                                 \
             .unicode = {                                                                                    \
                 .length = 16, .state = 32, .kind_bit = 2, .ascii_data = (ascii), .compact_data = (compact)}
#define GIL_3_7 .gil = {.holder = 8, .locked = 16, .switches = 24, .condition = 32}
#define THREAD_3_7 .thread = {.next = 8, .frame = 24, .thread_id = 176}
#define CODE_3_6                                                                                             \
    .code = {.first_line = 36,                                                                               \
             .file = 96,                                                                                     \
             .name = 104,                                                                                    \
             .line_table = 112,                                                                              \
             .stack_size = 28,                                                                               \
             .flags = 32,                                                                                    \
             .names = 56}
#define CODE_3_8                                                                                             \
    .code = {.first_line = 40,                                                                               \
             .file = 104,                                                                                    \
             .name = 112,                                                                                    \
             .line_table = 120,                                                                              \
             .stack_size = 32,                                                                               \
             .flags = 36,                                                                                    \
             .names = 64}
#define FRAME_3(last)                                                                                        \
    .frame = {.previous = 24,                                                                                \
              .code = 32,                                                                                    \
              .globals = 48,                                                                                 \
              .value_stack = 64,                                                                             \
              .instruction = (last),                                                                         \
              .block_count = (last) + 8,                                                                     \
              .blocks = (last) + 16,                                                                         \
              .locals = (last) + 256}

static const Layout tables[] = {
    {
        .version = PYTHON(2, 7),
        .interpreter = {.threads = 8, .modules = 16},
        .thread = {.frame = 16, .thread_id = 144},
        .frame = {.previous = 24, .code = 32, .instruction = 120},
        .code = {.file = 80, .name = 88, .first_line = 96, .line_table = 104},
        .bytes_data = 36,
        .dict = {.used = 24, .keys = 32, .values = 40},
        OBJECTS,
    },
    {
        .version = PYTHON(3, 6),
        .interpreter = {.threads = 8, .modules = 16},
        .thread = {.next = 8, .frame = 24, .thread_id = 152},
        FRAME_3(120),
        CODE_3_6,
        OBJECTS_3(48, 72),
    },
    {
        .version = PYTHON(3, 7),
        .runtime = {.interpreters = 24, .gil = 1264},
        .interpreter = {.threads = 8, .modules = 40},
        FRAME_3(104),
        GIL_3_7,
        THREAD_3_7,
        CODE_3_6,
        OBJECTS_3(48, 72),
    },
    {
        .version = PYTHON(3, 8),
        .runtime = {.interpreters = 32, .gil = 1152, .generations = 368},
        .interpreter = {.threads = 8, .modules = 56},
        FRAME_3(104),
        GIL_3_7,
        THREAD_3_7,
        CODE_3_8,
        OBJECTS_3(48, 72),
    },
    {
        .version = PYTHON(3, 9),
        .runtime = {.interpreters = 32, .gil = 352},
        .interpreter = {.threads = 8, .modules = 856, .generations = 640},
        FRAME_3(104),
        GIL_3_7,
        THREAD_3_7,
        CODE_3_8,
        OBJECTS_3(48, 72),
    },
    {
        .version = PYTHON(3, 10),
        .runtime = {.interpreters = 32, .gil = 352},
        .interpreter = {.threads = 8, .modules = 856, .generations = 640},
        FRAME_3(96),
        GIL_3_7,
        THREAD_3_7,
        CODE_3_8,
        OBJECTS_3(48, 72),
    },
    {
        .version = PYTHON(3, 11),
        .runtime = {.interpreters = 40, .gil = 360},
        .interpreter = {.threads = 16, .modules = 888, .generations = 672},
        .thread = {.next = 8, .frame = 56, .thread_id = 152, .native_id = 160},
        .cframe = {.frame = 8, .previous = 16},
        .frame = {.code = 32, .previous = 48, .instruction = 56, .entry = 68, .globals = 8, .locals = 72},
        .code = {.first_line = 72,
                 .file = 112,
                 .name = 128,
                 .line_table = 136,
                 .bytecode = 184,
                 .names = 32,
                 .exception_table = 40,
                 .stack_size = 68,
                 .flags = 48,
                 .local_count = 76},
        .type.shared_keys = 872,
        GIL_3_7,
        OBJECTS_3(48, 72),
    },
    {
        .version = PYTHON(3, 12),
        .runtime = {.interpreters = 40},
        .interpreter = {.threads = 72, .gil = 384, .modules = 944, .generations = 136},
        .thread = {.next = 8, .frame = 56, .thread_id = 136, .native_id = 144},
        .cframe = {.previous = 8},
        .frame = {.previous = 8, .instruction = 56, .entry = 70, .globals = 24, .locals = 72},
        .code = {.first_line = 68,
                 .serial = 92,
                 .file = 112,
                 .name = 128,
                 .line_table = 136,
                 .bytecode = 192,
                 .names = 32,
                 .exception_table = 40,
                 .stack_size = 64,
                 .flags = 48,
                 .local_count = 72},
        .type.shared_keys = 880,
        GIL_3_7,
        OBJECTS_3(40, 56),
    },
};

/* _Py_DebugOffsets is a series of sections of 64-bit words, and versions insert words anywhere. These are the
 * indexes at which the runs of words that pmp uses begin. */
typedef struct {
    uint32_t version;
    uint8_t modules, thread, thread_id, frame, code, object, type, dict, bytes, unicode;
} Description;

static const Description descriptions[] = {
    {PYTHON(3, 13), .modules = 11, .thread = 19, .thread_id = 24, .frame = 28, .code = 34, .object = 44,
     .type = 46, .dict = 56, .bytes = 64, .unicode = 67},
    {PYTHON(3, 14), .modules = 12, .thread = 22, .thread_id = 27, .frame = 31, .code = 39, .object = 50,
     .type = 52, .dict = 66, .bytes = 74, .unicode = 77},
    {PYTHON(3, 15), .modules = 12, .thread = 22, .thread_id = 30, .frame = 39, .code = 47, .object = 58,
     .type = 60, .dict = 78, .bytes = 86, .unicode = 89},
};

enum { LARGEST_OFFSET = 1 << 20 };

/* Saturates, so that a wild value fails the checks instead of wrapping round. */
static uint32_t word(const uint8_t *words, size_t index)
{
    uint64_t value = 0;
    memcpy(&value, words + index * sizeof value, sizeof value);
    return value < LARGEST_OFFSET ? (uint32_t)value : LARGEST_OFFSET;
}

static void describe_execution(Layout *layout, const Description *at, const uint8_t *words)
{
    layout->runtime.interpreters = word(words, 5);
    layout->interpreter.next = word(words, 8);
    layout->interpreter.threads = word(words, 9);
    layout->interpreter.modules = word(words, at->modules);
    layout->interpreter.gil = word(words, at->modules + 3);
    layout->interpreter.generations =
        word(words, at->modules - 1U) + (layout->version < PYTHON(3, 15) ? 24 : 8);
    layout->gil.locked = word(words, at->modules + 6) - word(words, at->modules + 4);
    layout->gil.holder = word(words, at->modules + 7) - word(words, at->modules + 4);
    layout->gil.switches = layout->gil.locked + 8;
    layout->gil.condition = layout->gil.locked + 16;
    layout->thread.next = word(words, at->thread + 2);
    layout->thread.frame = word(words, at->thread + 4);
    layout->thread.thread_id = word(words, at->thread_id);
    layout->thread.native_id = word(words, at->thread_id + 1);
    layout->frame.previous = word(words, at->frame + 1);
    layout->frame.code = word(words, at->frame + 2);
    layout->frame.instruction = word(words, at->frame + 3);
    layout->frame.entry = word(words, at->frame + 5);
    layout->code.file = word(words, at->code + 1);
    layout->code.name = word(words, at->code + 3);
    layout->code.line_table = word(words, at->code + 4);
    layout->code.first_line = word(words, at->code + 5);
    layout->code.serial = word(words, at->code + 7) - 4; /* just before co_localsplusnames */
    layout->code.bytecode = word(words, at->code + 9);
    if (layout->version >= PYTHON(3, 14)) {
        layout->frame.copy_index = word(words, at->frame + 7);
        layout->code.copies = word(words, at->code + 10);
    }
}

static void describe_variables(Layout *layout, const Description *at, const uint8_t *words)
{
    uint32_t argument_count = word(words, at->code + 6);
    layout->frame.globals = layout->frame.previous + 16;
    layout->frame.locals = word(words, at->frame + 4);
    layout->code.names = argument_count - 20;
    layout->code.exception_table = argument_count - 12;
    layout->code.flags = argument_count - 4;
    layout->code.stack_size = layout->code.first_line - 4;
    layout->code.local_count = layout->code.first_line + 4;
}

/* What is not described lies at a fixed distance from something that is. */
static void describe_objects(Layout *layout, const Description *at, const uint8_t *words)
{
    layout->object.size = layout->module_dict = layout->dict.used = word(words, at->object);
    layout->object.type = word(words, at->object + 1);
    layout->type.name = word(words, at->type + 1);
    layout->type.flags = word(words, at->type + 3);
    layout->type.basic_size = layout->type.name + 8;
    layout->type.members = layout->type.flags + 72;
    layout->type.base = layout->type.flags + 88;
    layout->type.dict_offset = layout->type.flags + 120;
    layout->type.shared_keys = word(words, at->type) + 464;
    layout->dict.keys = word(words, at->dict + 1);
    layout->dict.values = word(words, at->dict + 2);
    layout->bytes_data = word(words, at->bytes + 2);
    layout->tuple_items = layout->object.size + (layout->version >= PYTHON(3, 14) ? 16 : 8);
    layout->bound_self = layout->object.size + 8;
    layout->unicode.state = word(words, at->unicode + 1);
    layout->unicode.length = word(words, at->unicode + 2);
    layout->unicode.ascii_data = word(words, at->unicode + 3);
    layout->unicode.compact_data = layout->unicode.ascii_data + 16;
    layout->unicode.kind_bit = layout->free_threaded && layout->version >= PYTHON(3, 14) ? 8 : 2;
}

/* Bytes that hold a word at each of these offsets. */
static size_t extent(const uint32_t *offsets, size_t count)
{
    size_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = offsets[i] > last ? offsets[i] : last;
    return last + sizeof(uint64_t);
}

#define EXTENT(...) extent((const uint32_t[]){__VA_ARGS__}, COUNT_OF(((const uint32_t[]){__VA_ARGS__})))

size_t layout_thread_size(const Layout *layout)
{
    return EXTENT(layout->thread.next, layout->thread.thread_id, layout->thread.native_id,
                  layout->thread.frame);
}

size_t layout_frame_size(const Layout *layout)
{
    return EXTENT(layout->frame.previous, layout->frame.code, layout->frame.instruction,
                  layout->frame.entry & ~7U, layout->frame.copy_index);
}

size_t layout_code_size(const Layout *layout)
{
    return EXTENT(layout->object.type, layout->object.size, layout->code.name, layout->code.file,
                  layout->code.first_line, layout->code.line_table, layout->code.serial, layout->code.copies,
                  layout->code.names, layout->code.stack_size, layout->code.local_count,
                  layout->code.exception_table, layout->code.flags);
}

static bool makes_sense(const Layout *layout)
{
    size_t others = EXTENT(layout->gil.holder, layout->gil.locked, layout->gil.condition, layout->dict.keys,
                           layout->dict.values, layout->bytes_data, layout->unicode.state,
                           layout->unicode.length, layout->unicode.compact_data, layout->type.dict_offset);
    return layout_thread_size(layout) <= LARGEST_HEAD && layout_frame_size(layout) <= LARGEST_HEAD &&
           layout_code_size(layout) <= LARGEST_HEAD && others <= LARGEST_HEAD &&
           layout->gil.holder < layout->gil.locked && layout->object.type + 8 == layout->object.size &&
           layout->unicode.length == layout->object.size && layout->code.bytecode > layout->code.line_table;
}

uint32_t layout_described_version(const uint8_t *debug_offsets)
{
    uint32_t hex_version = 0;
    memcpy(&hex_version, debug_offsets + 8, sizeof hex_version);
    return memcmp(debug_offsets, "xdebugpy", 8) != 0 ? 0 : hex_version >> 16;
}

bool layout_init(Layout *layout, uint32_t version, const uint8_t *debug_offsets)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (tables[i].version == version) {
            *layout = tables[i];
            return true;
        }
    }
    if (!debug_offsets || layout_described_version(debug_offsets) != version)
        return false;
    for (size_t i = 0; i < COUNT_OF(descriptions); i++) {
        if (descriptions[i].version == version) {
            *layout = (Layout){.version = version, .free_threaded = word(debug_offsets, 2) != 0};
            describe_execution(layout, &descriptions[i], debug_offsets);
            describe_variables(layout, &descriptions[i], debug_offsets);
            describe_objects(layout, &descriptions[i], debug_offsets);
            return makes_sense(layout);
        }
    }
    return false;
}

/* Releases of 3.7 before 3.7.4 have a smaller collector state ahead of the GIL. */
void layout_fit_runtime(Layout *layout, uint64_t runtime_size)
{
    enum { LATER_SIZE = 1520, GROWTH = 88 };
    if (layout->version == PYTHON(3, 7) && runtime_size < LATER_SIZE)
        layout->runtime.gil -= GROWTH;
}
