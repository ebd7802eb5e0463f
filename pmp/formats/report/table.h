/* Text in aligned columns, under a heading line that starts with `#`. All zeros is an empty table. */
#pragma once

#include <stdio.h>

#include "base/vector.h"

typedef enum { ALIGN_LEFT, ALIGN_RIGHT } Alignment;

typedef struct {
    const char *heading;
    Alignment alignment;
    size_t width;
} Column;

typedef struct {
    VECTOR(Column) columns;
    VECTOR(char) cells; /* one after another, each with its NUL */
    size_t cell_count;
} Table;

/* Add every column, and then the cells, row by row. */
void table_column(Table *table, const char *heading, Alignment alignment);
void table_text(Table *table, const char *text);
void table_cell(Table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Leaves the table empty. */
void table_write(Table *table, FILE *out);
