#include "formats/report/table.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

/* A longer cell pushes the rest of its own row along, rather than widening every row. */
enum { WIDEST_COLUMN = 40, GAP = 2 };

enum { USUAL_LENGTH = 63 };

void table_column(Table *table, const char *heading, Alignment alignment)
{
    VECTOR_PUSH(&table->columns, (Column){heading, alignment, text_width(heading)});
}

/* Takes in the text that was put after the last cell. */
static void end_cell(Table *table, size_t length)
{
    Column *column = &table->columns.items[table->cell_count++ % table->columns.count];
    size_t width = text_width(table->cells.items + table->cells.count);
    if (width > column->width && width <= WIDEST_COLUMN)
        column->width = width;
    table->cells.count += length + 1;
}

void table_text(Table *table, const char *text)
{
    size_t length = strlen(text);
    VECTOR_RESERVE(&table->cells, table->cells.count + length + 1);
    memcpy(table->cells.items + table->cells.count, text, length + 1);
    end_cell(table, length);
}

void table_cell(Table *table, const char *format, ...)
{
    size_t length = USUAL_LENGTH, room = 0;
    while (length >= room) {
        room = length + 1;
        VECTOR_RESERVE(&table->cells, table->cells.count + room);
        va_list arguments;
        va_start(arguments, format);
        length = (size_t)vsnprintf(table->cells.items + table->cells.count, room, format, arguments);
        va_end(arguments);
    }
    end_cell(table, length);
}

/* Writes the cells from `next` on, or with NULL the headings, and returns the cell after them. Spaces are put
 * off until text follows, so that no line ends in them. */
static const char *write_row(const Table *table, const char *next, FILE *out)
{
    putc_unlocked(next ? ' ' : '#', out);
    size_t spaces = 1;
    VECTOR_FOR_EACH (column, &table->columns) {
        const char *text = next ? next : column->heading;
        if (next)
            next += strlen(next) + 1;
        size_t width = text_width(text), slack = width < column->width ? column->width - width : 0;
        if (!*text) {
            spaces += slack + GAP;
            continue;
        }
        bool right = column->alignment == ALIGN_RIGHT;
        for (spaces += right ? slack : 0; spaces; spaces--)
            putc_unlocked(' ', out);
        fputs_unlocked(text, out);
        spaces = GAP + (right ? 0 : slack);
    }
    putc_unlocked('\n', out);
    return next;
}

void table_write(Table *table, FILE *out)
{
    write_row(table, NULL, out);
    const char *next = table->cells.items;
    for (size_t written = 0; written < table->cell_count; written += table->columns.count)
        next = write_row(table, next, out);
    VECTOR_FREE(&table->cells);
    VECTOR_FREE(&table->columns);
    table->cell_count = 0;
}
