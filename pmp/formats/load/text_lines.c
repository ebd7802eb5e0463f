#include "formats/load/text_lines.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* How many of the next bytes surely end no line. */
static size_t plain_length(const Input *input)
{
    enum { REACH = 4096 };
    size_t size = strnlen(input->bytes, input->size < REACH ? input->size : REACH);
    const char *end = memchr(input->bytes, '\n', size);
    size = end ? (size_t)(end - input->bytes) : size;
    end = memchr(input->bytes, '\r', size);
    return end ? (size_t)(end - input->bytes) : size;
}

static uint32_t unit_at(const TextLines *lines, size_t offset)
{
    const uint8_t *bytes = (const uint8_t *)lines->input->bytes + offset;
    if (lines->encoding == ENCODING_UTF8)
        return bytes[0];
    size_t high = lines->encoding == ENCODING_UTF16_LITTLE;
    return (uint32_t)bytes[high] << 8 | bytes[1 - high];
}

static void append_utf8(TextLines *lines, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (unsigned)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    VECTOR_PUSH(&lines->text, (char)(leads[more] | character >> (6 * more)));
    while (more--)
        VECTOR_PUSH(&lines->text, (char)(0x80 | ((character >> (6 * more)) & 0x3f)));
}

static void decode_line(TextLines *lines, size_t size)
{
    lines->text.count = 0;
    VECTOR_RESERVE(&lines->text, size + 1);
    if (lines->encoding == ENCODING_UTF8) {
        memcpy(lines->text.items, lines->input->bytes, size);
        lines->text.count = size;
    }
    for (size_t at = 0; lines->encoding != ENCODING_UTF8 && at < size; at += 2) {
        uint32_t character = unit_at(lines, at), next = at + 2 < size ? unit_at(lines, at + 2) : 0;
        if ((character & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        append_utf8(lines, character);
    }
    VECTOR_PUSH(&lines->text, '\0');
}

/* Takes one line, ended by LF, CR, both or the input's end. */
static bool read_line(TextLines *lines)
{
    Input *input = lines->input;
    size_t width = lines->encoding == ENCODING_UTF8 ? 1 : 2, size = 0;
    uint32_t unit = 0;
    if (++lines->number > INPUT_MAX_RECORDS)
        return LINE_FAIL(lines, "there are more than the limit of %d lines", INPUT_MAX_RECORDS);
    for (size = width == 1 ? plain_length(input) : 0;; size += width) {
        if (size + width > input->size) {
            if (!input_fill(input, 2 * size + width))
                return false;
            if (size + width > input->size)
                break;
        }
        unit = unit_at(lines, size);
        if (unit == '\n' || unit == '\r')
            break;
        if (size >= INPUT_MAX_RECORD)
            return LINE_FAIL(lines, "it is longer than the limit of 16 MiB");
        if (!unit)
            return LINE_FAIL(lines, "it holds a NUL byte, which text never does");
    }
    if (size < input->size && size + width > input->size)
        return LINE_FAIL(lines, "the UTF-16 text ends in half a character");
    if (lines->after_return && unit == '\n' && !size)
        lines->number--;
    lines->after_return = unit == '\r';
    decode_line(lines, size);
    input_consume(input, size < input->size ? size + width : size);
    return true;
}

size_t text_trim_end(char *text, size_t length)
{
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return length;
}

char *text_lines_next(TextLines *lines)
{
    for (size_t last = lines->number; !lines->failed && (lines->input->size || !lines->input->ended);) {
        if (!read_line(lines)) {
            lines->failed = true;
            break;
        }
        char *text = lines->text.items;
        text_trim_end(text, lines->text.count - 1);
        while (text_starts_with(text, BYTE_ORDER_MARK)) /* not only on line 1: files get concatenated */
            text += strlen(BYTE_ORDER_MARK);
        lines->indentation = strspn(text, BLANKS);
        lines->blanks = lines->number - last - 1;
        if (text[lines->indentation])
            return text + lines->indentation;
    }
    return NULL;
}
