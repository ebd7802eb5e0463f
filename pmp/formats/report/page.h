/* What the text reports share: the query, the `#` lines above and below the rows, and some cells. */
#pragma once

#include "base/text.h"
#include "formats/common/report.h"
#include "formats/report/table.h"
#include "profile/census.h"
#include "query/share.h"

typedef struct {
    const Report *report;
    Query *query;
    FILE *out;
} Page;

/* `selection` is the report's, or a variant of it. */
Page page_open(const Report *report, const Selection *selection, FILE *out);
void page_close(Page *page);

/* The run, what was lost, and what was selected. False if there is nothing to list, which it explains. */
bool page_write_header(const Page *page);
void page_write_notes(const Page *page);

/* A whole report: header, `body` unless there is nothing to list, notes. */
bool page_write(const Report *report, FILE *out, void (*body)(const Page *page));

/* The same, with the top findings after the body. */
bool page_write_with_findings(const Report *report, FILE *out, void (*body)(const Page *page));

/* How many of `rows` to show. */
size_t page_top(const Page *page, size_t rows);

/* Says what page_top cut, if anything. */
void page_write_left_out(const Page *page, size_t rows, const char *noun);

typedef struct {
    char text[16];
} ChangeText;

/* "+12.30 ", in percentage points; a "~" takes the place of the space within sampling noise. */
ChangeText change_text(Change change);

/* The count's share of the selection and, against a baseline, its change. */
void page_share_columns(const Page *page, Table *table, const char *heading);
void page_share_cells(const Page *page, Table *table, uint64_t count, uint64_t baseline);

/* Where a function is: its module, or a Python function's file and first line. */
void page_place_cell(Table *table, const Item *item);

/* These show "-" for an id of 0, and for a share of nothing. */
void page_id_cell(Table *table, int32_t id);
void page_percent_cell(Table *table, uint64_t part, uint64_t whole);
