#include "runtime/python/text_objects.h"

#include "base/cursor.h"
#include "base/hash.h"

enum { LONGEST_CREDIBLE = 64 << 20, LONGEST_CHARACTER = 4 };

typedef struct {
    uint64_t offset, length;
    unsigned width;
} Characters;

ContentHash content_hash_of(uint64_t address, const uint8_t *bytes, size_t size)
{
    size_t skipped = size > LONGEST_HASHED ? size - LONGEST_HASHED : 0;
    return (ContentHash){{address + skipped, size - skipped}, hash_bytes(bytes + skipped, size - skipped)};
}

bool bytes_locate(const Heap *heap, uint64_t object, Span *content)
{
    content->address = object + heap->layout->bytes_data;
    return memory_read(heap->memory, object + heap->layout->object.size, &content->size,
                       sizeof content->size) &&
           content->size <= LONGEST_CREDIBLE;
}

static size_t head_size(const Layout *layout, bool is_bytes)
{
    return is_bytes ? layout->object.size + sizeof(uint64_t) : layout->unicode.state + sizeof(uint32_t);
}

/* `offset` is 0 for an instance of a subclass of str, which keeps them elsewhere. */
static Characters describe(const Layout *layout, const uint8_t *head, bool is_bytes)
{
    Characters characters = {layout->bytes_data, field_64(head, layout->object.size), 1};
    if (!is_bytes) {
        uint32_t state = field_32(head, layout->unicode.state) >> layout->unicode.kind_bit;
        bool compact = state & 8, ascii = state & 16;
        characters.width = state & 7;
        characters.offset = !compact ? 0 : ascii ? layout->unicode.ascii_data : layout->unicode.compact_data;
    }
    return characters;
}

uint64_t text_object_digest(const Layout *layout, const uint8_t *start, size_t size, bool is_bytes)
{
    is_bytes |= layout->version < PYTHON(3, 0);
    if (size < head_size(layout, is_bytes))
        return 0;
    Characters characters = describe(layout, start, is_bytes);
    if (!characters.offset || characters.offset >= size)
        return characters.length;
    uint64_t content = characters.length * characters.width, visible = size - characters.offset;
    return characters.length + hash_bytes(start + characters.offset, content < visible ? content : visible);
}

static bool locate_characters(const Heap *heap, uint64_t object, Characters *characters, uint64_t *address)
{
    const Layout *layout = heap->layout;
    bool is_bytes = layout->version < PYTHON(3, 0);
    uint8_t head[LARGEST_HEAD];
    if (!memory_read(heap->memory, object, head, head_size(layout, is_bytes)))
        return false;
    *characters = describe(layout, head, is_bytes);
    *address = characters->offset ? object + characters->offset
                                  : heap_word(heap, object, layout->unicode.compact_data);
    return (characters->width == 1 || characters->width == 2 || characters->width == 4) &&
           characters->length <= LONGEST_CREDIBLE;
}

static size_t encode(uint32_t character, char *text)
{
    bool escaped_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || escaped_byte) {
        *text = (char)character;
        return 1;
    }
    size_t length = 2 + (size_t)(character >= 0x800) + (size_t)(character >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        text[i] = (char)(0x80 | (character & 0x3f));
    text[0] = (char)(0xff00U >> length | character);
    return length;
}

bool string_read(const Heap *heap, uint64_t object, char *text, size_t room, ContentHash *content_hash)
{
    Characters characters;
    uint64_t address = 0;
    if (!locate_characters(heap, object, &characters, &address))
        return false;
    uint8_t raw[LONGEST_TEXT];
    size_t size = (characters.length + 1) * characters.width; /* with the terminator */
    bool whole = size <= sizeof raw;
    size = whole ? size : sizeof raw;
    if (!memory_read(heap->memory, address, raw, size) || (whole && raw[size - 1]))
        return false;
    if (content_hash)
        *content_hash = content_hash_of(address, raw, size);
    size_t used = 0;
    for (Cursor cursor = cursor_over(raw, size); used + LONGEST_CHARACTER < room;) {
        uint32_t character = (uint32_t)cursor_unsigned(&cursor, characters.width);
        if (!character)
            break;
        if (character > 0x10ffff)
            return false;
        if (heap->layout->version < PYTHON(3, 0))
            text[used++] = (char)character;
        else
            used += encode(character, text + used);
    }
    text[used] = '\0';
    return true;
}
