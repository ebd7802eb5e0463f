#include "runtime/python/line_table.h"

#include "base/cursor.h"
#include "runtime/python/layout.h"

/* Lines are computed modulo 2^32, which gives negative steps and hostile ones a meaning. */
static void add_run(LineTable *table, uint32_t start, uint32_t line)
{
    if (table->count && table->items[table->count - 1].start == start)
        table->count--;
    line = line > INT32_MAX ? 0 : line;
    if (!table->count || table->items[table->count - 1].line != line)
        VECTOR_PUSH(table, (LineRun){start, line});
}

/* Up to 3.9: pairs of (bytes to skip, lines to add there). */
static void decode_steps(LineTable *table, Cursor cursor, uint32_t line, bool is_signed)
{
    add_run(table, 0, line);
    for (uint32_t offset = 0; cursor.left >= 2;) {
        offset += (uint32_t)cursor_unsigned(&cursor, 1);
        line += is_signed ? (uint32_t)cursor_signed(&cursor, 1) : (uint32_t)cursor_unsigned(&cursor, 1);
        add_run(table, offset, line);
    }
}

/* 3.10: pairs of (length, lines to add first). */
static void decode_ranges(LineTable *table, Cursor cursor, uint32_t line)
{
    enum { NO_LINE = -128 };
    for (uint32_t offset = 0; cursor.left >= 2;) {
        uint32_t length = (uint32_t)cursor_unsigned(&cursor, 1);
        int64_t step = cursor_signed(&cursor, 1);
        line += step == NO_LINE ? 0 : (uint32_t)step;
        add_run(table, offset, step == NO_LINE ? 0 : line);
        offset += length;
    }
}

/* Six bits to a byte, least significant first; the lowest bit of the whole is the sign. */
static uint32_t signed_step(Cursor *cursor)
{
    uint32_t value = 0, byte = 0x40;
    for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
        byte = (uint32_t)cursor_unsigned(cursor, 1);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries that start with the byte 1FFFFLLL, for form F and L + 1 two-byte instructions. No other
 * byte has its top bit set, so columns can be skipped unread. */
static void decode_locations(LineTable *table, Cursor cursor, uint32_t line)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
    for (uint32_t offset = 0; cursor.left;) {
        uint32_t byte = (uint32_t)cursor_unsigned(&cursor, 1), form = byte >> 3 & 15;
        if (!(byte & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_step(&cursor);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        add_run(table, offset, form == NO_LOCATION ? 0 : line);
        offset += 2 * ((byte & 7) + 1);
    }
}

void line_table_decode(LineTable *table, uint32_t version, uint32_t first_line, const uint8_t *bytes,
                       size_t size)
{
    Cursor cursor = cursor_over(bytes, size);
    if (version >= PYTHON(3, 11))
        decode_locations(table, cursor, first_line);
    else if (version == PYTHON(3, 10))
        decode_ranges(table, cursor, first_line);
    else
        decode_steps(table, cursor, first_line, version >= PYTHON(3, 6));
}

uint32_t line_table_find(const LineTable *table, uint32_t offset)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->items[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? table->items[low - 1].line : 0;
}
