#include "runtime/python/value_text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "runtime/python/containers.h"
#include "runtime/python/dict.h"
#include "runtime/python/objects.h"
#include "runtime/python/text_objects.h"

enum {
    DEEPEST = 3,
    MOST_ITEMS = LONGEST_VALUE / 3 + 1,
    DIGIT_BITS = 30,
    MOST_DIGITS = 4,
    HEAP_TYPE = 1 << 9
};

typedef struct {
    const Heap *heap;
    ValueText value;
    int depth;
} Writer;

static void put_object(Writer *writer, uint64_t object);

/* A piece goes in whole or not at all, so that no number or character is cut. */
static __attribute__((format(printf, 2, 3))) void put(Writer *writer, const char *format, ...)
{
    ValueText *value = &writer->value;
    size_t room = LONGEST_VALUE + 1 - value->length;
    va_list arguments;
    va_start(arguments, format);
    size_t length =
        value->is_cut ? room : (size_t)vsnprintf(value->text + value->length, room, format, arguments);
    va_end(arguments);
    value->is_cut = length >= room;
    value->length += value->is_cut ? 0 : length;
}

static uint64_t body_word(const Writer *writer, uint64_t object, int index)
{
    return heap_word(writer->heap, object, writer->heap->layout->object.size + 8 * index);
}

/* From 3.12 the count of digits shares a word with the sign. */
static void put_int(Writer *writer, uint64_t object)
{
    const Layout *layout = writer->heap->layout;
    uint64_t size = body_word(writer, object, 0);
    bool is_tagged = layout->version >= PYTHON(3, 12), is_negative = is_tagged ? (size & 3) == 2 : size >> 63;
    uint64_t count = is_tagged ? size >> 3 : is_negative ? -size : size;
    uint32_t digits[MOST_DIGITS];
    if (count > MOST_DIGITS) {
        put(writer, "<int of over %d bits>", MOST_DIGITS * DIGIT_BITS);
        return;
    }
    if (count && !memory_read(writer->heap->memory, object + layout->object.size + 8, digits, 4 * count)) {
        put(writer, "?");
        return;
    }
    unsigned __int128 number = 0;
    while (count--)
        number = number << DIGIT_BITS | digits[count];
    char text[48], *start = text + sizeof text - 1;
    *start = '\0';
    do
        *--start = (char)('0' + (int)(number % 10));
    while (number /= 10);
    put(writer, "%s%s", is_negative ? "-" : "", start);
}

static void put_bool(Writer *writer, uint64_t object)
{
    uint64_t size = body_word(writer, object, 0);
    put(writer, "%s", (writer->heap->layout->version >= PYTHON(3, 12) ? size >> 3 : size) ? "True" : "False");
}

static void put_none(Writer *writer, uint64_t object)
{
    (void)object;
    put(writer, "None");
}

static void put_float(Writer *writer, uint64_t object)
{
    uint64_t bits = body_word(writer, object, 0);
    double number = 0;
    memcpy(&number, &bits, sizeof number);
    char text[32];
    for (int digits = 15; digits == 15 || (digits <= 17 && strtod(text, NULL) != number); digits++)
        snprintf(text, sizeof text, "%.*g", digits, number);
    put(writer, "%s%s", text, strpbrk(text, ".en") ? "" : ".0");
}

/* Returns how many characters it wrote. */
static size_t put_characters(Writer *writer, const char *text, size_t size, bool is_utf8)
{
    static const char special[] = "\\'\n\r\t", escapes[] = "\\'nrt";
    size_t count = 0;
    for (size_t at = 0, length = 1; at < size; at += length, count++) {
        unsigned char byte = (unsigned char)text[at];
        const char *found = byte ? strchr(special, byte) : NULL;
        for (length = 1; is_utf8 && byte >= 0xc0 && at + length < size && (text[at + length] & 0xc0) == 0x80;)
            length++;
        if (found)
            put(writer, "\\%c", escapes[found - special]);
        else if (byte < ' ' || (byte > '~' && length == 1))
            put(writer, "\\x%02x", byte);
        else
            put(writer, "%.*s", (int)length, text + at);
    }
    return count;
}

static void put_str(Writer *writer, uint64_t object)
{
    char text[LONGEST_VALUE + 8];
    if (!string_read(writer->heap, object, text, sizeof text, NULL)) {
        put(writer, "?");
        return;
    }
    put(writer, "'");
    if (put_characters(writer, text, strlen(text), true) < body_word(writer, object, 0))
        put(writer, "...");
    put(writer, "'");
}

static void put_bytes_at(Writer *writer, uint64_t address, uint64_t size)
{
    char text[LONGEST_VALUE];
    size = size < sizeof text ? size : sizeof text;
    if (size && !memory_read(writer->heap->memory, address, text, size)) {
        put(writer, "?");
        return;
    }
    put(writer, "b'");
    put_characters(writer, text, size, false);
    put(writer, "'");
}

static void put_bytes(Writer *writer, uint64_t object)
{
    put_bytes_at(writer, object + writer->heap->layout->bytes_data, body_word(writer, object, 0));
}

static void put_bytearray(Writer *writer, uint64_t object)
{
    enum { START = 3 };
    put(writer, "bytearray(");
    put_bytes_at(writer, body_word(writer, object, START), body_word(writer, object, 0));
    put(writer, ")");
}

/* Frees `items`. In a dictionary they are keys and values in turn. */
static void put_items(Writer *writer, Addresses *items, uint64_t total, const char *brackets, bool are_pairs)
{
    put(writer, "%c", brackets[0]);
    size_t shown = ++writer->depth > DEEPEST ? 0 : items->count;
    for (size_t i = 0; i < shown; i++) {
        put(writer, "%s", !i ? "" : are_pairs && i % 2 ? ": " : ", ");
        put_object(writer, items->items[i]);
    }
    writer->depth--;
    put(writer, "%s%c",
        shown < total                    ? (shown ? ", ..." : "...")
        : total == 1 && *brackets == '(' ? ","
                                         : "",
        brackets[1]);
    VECTOR_FREE(items);
}

static void put_list(Writer *writer, uint64_t object)
{
    Addresses items = {0};
    size_t total = list_read(writer->heap, object, MOST_ITEMS, &items);
    put_items(writer, &items, total, "[]", false);
}

static void put_tuple(Writer *writer, uint64_t object)
{
    Addresses items = {0};
    uint64_t total = body_word(writer, object, 0);
    for (int64_t i = 0; (uint64_t)i < total && i < MOST_ITEMS; i++)
        VECTOR_PUSH(&items, heap_word(writer->heap, object, writer->heap->layout->tuple_items + 8 * i));
    put_items(writer, &items, total, "()", false);
}

static void put_set(Writer *writer, uint64_t object)
{
    enum { USED = 1 };
    Addresses items = {0};
    uint64_t total = body_word(writer, object, USED);
    set_read(writer->heap, object, MOST_ITEMS, &items);
    if (total)
        put_items(writer, &items, total, "{}", false);
    else
        put(writer, "set()");
    VECTOR_FREE(&items);
}

static void put_frozenset(Writer *writer, uint64_t object)
{
    put(writer, "frozenset(");
    put_set(writer, object);
    put(writer, ")");
}

static void put_dict(Writer *writer, uint64_t object)
{
    DictItems pairs = {0};
    Addresses items = {0};
    dict_read_first(writer->heap, object, MOST_ITEMS, &pairs);
    VECTOR_FOR_EACH (pair, &pairs) {
        uint64_t value = heap_word(writer->heap, pair->slot, 0);
        for (int i = 0; value && i < 2; i++)
            VECTOR_PUSH(&items, i ? value : pair->key);
    }
    VECTOR_FREE(&pairs);
    put_items(writer, &items, 2 * heap_word(writer->heap, object, writer->heap->layout->dict.used), "{}",
              true);
}

static void put_class(Writer *writer, uint64_t object)
{
    char name[LONGEST_VALUE];
    type_read_name(writer->heap, object, name, sizeof name);
    put(writer, "<class '");
    put_characters(writer, name, strlen(name), true);
    put(writer, "'>");
}

static const struct {
    const char *type;
    void (*put)(Writer *writer, uint64_t object);
} built_ins[] = {
    {"int", put_int},     {"bool", put_bool},   {"NoneType", put_none},       {"float", put_float},
    {"str", put_str},     {"bytes", put_bytes}, {"bytearray", put_bytearray}, {"list", put_list},
    {"tuple", put_tuple}, {"set", put_set},     {"frozenset", put_frozenset}, {"dict", put_dict},
    {"type", put_class}};

static void put_object(Writer *writer, uint64_t object)
{
    const Heap *heap = writer->heap;
    uint8_t head[sizeof(uint64_t)];
    char name[64] = "";
    if (writer->value.is_cut)
        return;
    uint64_t type = object_type(heap, object);
    if (memory_read(heap->memory, object, head, sizeof head) && !object_is_freed(heap->layout, head))
        type_read_name(heap, type, name, sizeof name);
    if (!*name) {
        put(writer, "?");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(built_ins); i++) {
        if (!strcmp(name, built_ins[i].type) &&
            !(heap_word(heap, type, heap->layout->type.flags) & HEAP_TYPE)) {
            built_ins[i].put(writer, object);
            return;
        }
    }
    put(writer, "<");
    put_characters(writer, name, strlen(name), true);
    put(writer, " at 0x%" PRIx64 ">", object);
}

ValueText value_text(const Heap *heap, uint64_t object)
{
    Writer writer = {.heap = heap};
    put_object(&writer, object);
    memcpy(writer.value.text + writer.value.length, writer.value.is_cut ? "..." : "\0\0\0", sizeof "...");
    return writer.value;
}
