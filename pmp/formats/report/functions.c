/* Functions by self and total time. */
#include <inttypes.h>

#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/rank.h"

static void time_cell(Table *table, uint64_t count, double sample_seconds)
{
    if (sample_seconds > 0)
        table_cell(table, "%.*f", sample_seconds < 0.01 ? 3 : 2, (double)count * sample_seconds);
    else
        table_cell(table, "%" PRIu64, count);
}

static void write_function_table(const Page *page)
{
    const Query *query = page->query;
    const Selection *selection = &page->report->selection;
    double sample_seconds = profile_sample_seconds(query->profile);
    if (selection->module)
        fputs("# Self time includes what a function calls outside the selected modules\n", page->out);
    Table table = {0};
    page_share_columns(page, &table, "self");
    page_share_columns(page, &table, "total");
    if (!query->baseline) {
        table_column(&table, sample_seconds > 0 ? "self s" : "self n", ALIGN_RIGHT);
        table_column(&table, sample_seconds > 0 ? "total s" : "total n", ALIGN_RIGHT);
    }
    if (selection->splits)
        table_column(&table, "in", ALIGN_LEFT);
    table_column(&table, "module", ALIGN_LEFT);
    table_column(&table, "function", ALIGN_LEFT);

    FunctionRows rows = {0};
    rank_functions(query, selection->splits ? ROWS_SPLIT_FUNCTIONS : ROWS_FUNCTIONS, ORDER_SELF, &rows);
    for (size_t i = 0; i < page_top(page, rows.count); i++) {
        const FunctionRow *row = &rows.items[i];
        page_share_cells(page, &table, row->self.count, row->self.baseline);
        page_share_cells(page, &table, row->total, row->baseline_total);
        if (!query->baseline) {
            time_cell(&table, row->self.count, sample_seconds);
            time_cell(&table, row->total, sample_seconds);
        }
        if (selection->splits)
            table_text(&table, query->items.items[row->group].label);
        page_place_cell(&table, &query->items.items[row->item]);
        table_text(&table, query->items.items[row->item].label);
    }
    table_write(&table, page->out);
    page_write_left_out(page, rows.count, "function");
    VECTOR_FREE(&rows);
}

bool write_functions(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write(report, out, write_function_table);
}
