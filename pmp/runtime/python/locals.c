#include "runtime/python/locals.h"

#include <stdio.h>

#include "runtime/python/objects.h"
#include "runtime/python/text_objects.h"
#include "runtime/python/value_text.h"

enum { MOST_VARIABLES = 256, LONGEST_NAME = 64, LONGEST_LINE = LONGEST_NAME + LONGEST_VALUE + 16 };
enum { REFERENCE_TAG = 1, KIND_OF_CELL = 0x40 | 0x80 };

typedef struct {
    const Heap *heap;
    char *text;
    size_t used;
    uint64_t slot; /* of the next variable */
    size_t left;   /* variables that the frame may yet have */
} Reader;

static uint64_t read_slot(const Heap *heap, uint64_t slot, bool is_cell)
{
    uint64_t object = heap_word(heap, slot, 0) & ~(uint64_t)REFERENCE_TAG;
    char type[sizeof "cell" + 1] = "";
    if (is_cell) /* a frame that is just starting has yet to make it */
        type_read_name(heap, object_type(heap, object), type, sizeof type);
    return strcmp(type, "cell") ? object : heap_word(heap, object, heap->layout->object.size);
}

static void add_variable(Reader *reader, uint64_t name_object, bool is_cell)
{
    const Heap *heap = reader->heap;
    char name[LONGEST_NAME];
    uint64_t object = read_slot(heap, reader->slot, is_cell);
    if (!object || !string_read(heap, name_object, name, sizeof name, NULL) || *name == '.' ||
        strchr(name, '\n'))
        return;
    ValueText value = value_text(heap, object);
    bool holds = !strcmp(value.text, value_text(heap, object).text) &&
                 read_slot(heap, reader->slot, is_cell) == object;
    reader->used += (size_t)snprintf(reader->text + reader->used, LONGEST_LINE, "%s = %s\n", name,
                                     holds ? value.text : "?");
}

static bool has_room(const Reader *reader)
{
    return reader->used + 2 * (size_t)LONGEST_LINE < LOCALS_ROOM;
}

/* `kinds` is a bytes object with one for each name; or 0, and then `are_cells` holds for all. */
static void add_variables(Reader *reader, uint64_t names, uint64_t kinds, bool are_cells)
{
    const Heap *heap = reader->heap;
    uint64_t count = heap_word(heap, names, heap->layout->object.size);
    for (int64_t i = 0; (uint64_t)i < count && reader->left; i++, reader->slot += sizeof(uint64_t)) {
        uint8_t kind = 0;
        if (kinds)
            memory_read(heap->memory, kinds + heap->layout->bytes_data + (uint64_t)i, &kind, 1);
        add_variable(reader, heap_word(heap, names, heap->layout->tuple_items + 8 * i),
                     are_cells || kind & KIND_OF_CELL);
        if (--reader->left && has_room(reader))
            continue;
        reader->left = 0;
        reader->used = (size_t)(stpcpy(reader->text + reader->used, "(no more were read)\n") - reader->text);
    }
}

static bool is_still_there(const Heap *heap, const RawFrame *frame)
{
    uint8_t bytes[LARGEST_HEAD];
    if (!memory_read(heap->memory, frame->address, bytes, layout_frame_size(heap->layout)))
        return false;
    RawFrame now = raw_frame(heap->layout, frame->address, bytes);
    return now.code == frame->code &&
           (now.instruction == frame->instruction || frame->instruction == NO_INSTRUCTION);
}

static void add_frame(Reader *reader, const RawFrame *frame)
{
    const Heap *heap = reader->heap;
    uint32_t names = layout_variable_names(heap->layout);
    size_t start = reader->used;
    reader->slot = frame->address + heap->layout->frame.locals;
    reader->left = MOST_VARIABLES;
    if (heap->layout->version >= PYTHON(3, 11)) {
        add_variables(reader, heap_word(heap, frame->code, names), heap_word(heap, frame->code, names + 8),
                      false);
    } else { /* the code has co_varnames, co_freevars and co_cellvars, and the frame has cells before free
                ones */
        add_variables(reader, heap_word(heap, frame->code, names), 0, false);
        add_variables(reader, heap_word(heap, frame->code, names + 16), 0, true);
        add_variables(reader, heap_word(heap, frame->code, names + 8), 0, true);
    }
    if (!is_still_there(heap, frame))
        reader->used = start;
    reader->text[reader->used++] = '\0';
}

size_t locals_read(const Heap *heap, const Walk *walk, char text[LOCALS_ROOM])
{
    Reader reader = {.heap = heap, .text = text};
    for (size_t i = 0; i < walk->count && has_room(&reader) && heap->layout->version >= PYTHON(3, 6); i++)
        add_frame(&reader, &walk->frames[i]);
    return reader.used;
}
