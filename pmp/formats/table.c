#include "formats/table.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "base/width.h"

/* A longer cell pushes the rest of its own row along, rather than widening every row. */
enum { WIDEST_COLUMN = 40, GAP = 2 };

void table_column(Table *table, const char *heading, Alignment alignment)
{
    VECTOR_PUSH(&table->columns, (Column){heading, alignment, text_width(heading)});
}

void table_cell(Table *table, const char *format, ...)
{
    char usual[128];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(usual, sizeof usual, format, arguments) + 1;
    va_end(arguments);
    char *text = xmalloc(size);
    if (size <= sizeof usual) {
        memcpy(text, usual, size);
    } else {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }

    Column *column = &table->columns.items[table->cells.count % table->columns.count];
    size_t width = text_width(text);
    if (width > column->width && width <= WIDEST_COLUMN)
        column->width = width;
    VECTOR_PUSH(&table->cells, text);
}

/* With NULL, the headings. Spaces are put off until text follows, so that no line ends in them. */
static void write_row(const Table *table, char *const *cells, FILE *out)
{
    fputc(cells ? ' ' : '#', out);
    size_t spaces = 1;
    for (size_t i = 0; i < table->columns.count; i++) {
        const Column *column = &table->columns.items[i];
        const char *text = cells ? cells[i] : column->heading;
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
    fputc('\n', out);
}

void table_write(Table *table, FILE *out)
{
    write_row(table, NULL, out);
    for (size_t first = 0; first < table->cells.count; first += table->columns.count)
        write_row(table, table->cells.items + first, out);
    VECTOR_FOR_EACH (cell, &table->cells)
        free(*cell);
    VECTOR_FREE(&table->cells);
    VECTOR_FREE(&table->columns);
}
