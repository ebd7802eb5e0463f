/* The callers and callees of the functions that match the focus, or of the hottest. */
#include <inttypes.h>

#include "base/alloc.h"
#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/rank.h"

static void add_call_row(const Page *page, Table *table, const char *role, const Item *item, uint64_t count,
                         uint64_t baseline)
{
    table_text(table, role);
    table_cell(table, "%" PRIu64, count);
    page_share_cells(page, table, count, baseline);
    page_place_cell(table, item);
    table_text(table, item->label);
}

/* Returns how many there are, shown or not. */
static size_t add_neighbour_rows(const Page *page, Table *table, const Visits *visits, ItemId item,
                                 Direction direction)
{
    CallEdges edges = {0};
    rank_edges(page->query, visits, item, direction, &edges);
    size_t count = edges.count;
    for (size_t i = 0; i < page_top(page, count); i++) {
        const CallEdge *edge = &edges.items[i];
        add_call_row(page, table, direction == CALLERS ? "caller" : "callee",
                     &page->query->items.items[edge->neighbour], edge->total, edge->baseline_total);
    }
    VECTOR_FREE(&edges);
    return count;
}

static void write_calls_of(const Page *page, const FunctionRow *row, const Visits *visits)
{
    const Item *item = &page->query->items.items[row->item];
    fprintf(page->out, "\n%s\n", item->label);
    Table table = {0};
    table_column(&table, "      ", ALIGN_LEFT);
    table_column(&table, "samples", ALIGN_RIGHT);
    page_share_columns(page, &table, "  share");
    table_column(&table, "module", ALIGN_LEFT);
    table_column(&table, "function", ALIGN_LEFT);
    size_t callers = add_neighbour_rows(page, &table, visits, row->item, CALLERS);
    add_call_row(page, &table, "total", item, row->total, row->baseline_total);
    add_call_row(page, &table, "self", item, row->self.count, row->self.baseline);
    size_t callees = add_neighbour_rows(page, &table, visits, row->item, CALLEES);
    table_write(&table, page->out);
    page_write_left_out(page, callers, "caller");
    page_write_left_out(page, callees, "callee");
}

static void choose_subjects(const Page *page, FunctionRows *rows)
{
    bool focused = page->report->selection.focus;
    rank_functions(page->query, ROWS_FUNCTIONS, focused ? ORDER_TOTAL : ORDER_SELF, rows);
    size_t kept = 0;
    VECTOR_FOR_EACH (row, rows)
        if (!focused || query_item_is_focused(page->query, row->item))
            rows->items[kept++] = *row;
    rows->count = kept;
}

static void write_call_tables(const Page *page)
{
    const Query *query = page->query;
    FunctionRows rows = {0};
    choose_subjects(page, &rows);
    if (!page->report->selection.focus)
        fputs("# The hottest functions; choose others with --focus=REGEX\n", page->out);
    else if (!rows.count)
        fputs("# The functions that match --focus lie outside --depth or --module\n", page->out);

    size_t shown = page_top(page, rows.count);
    bool *wanted = xcalloc(query->items.count, sizeof *wanted);
    for (size_t i = 0; i < shown; i++)
        wanted[rows.items[i].item] = true;
    Visits visits = visits_index(query, wanted);
    for (size_t i = 0; i < shown; i++)
        write_calls_of(page, &rows.items[i], &visits);
    page_write_left_out(page, rows.count, "function");
    visits_deinit(&visits);
    free(wanted);
    VECTOR_FREE(&rows);
}

bool write_callers(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write(report, out, write_call_tables);
}
