/* Functions by self and total time; and for some of them, their callers and callees. */
#include <inttypes.h>

#include "base/alloc.h"
#include "formats/page.h"
#include "formats/reports.h"
#include "profile/rank.h"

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
            table_cell(&table, "%s", query->items.items[row->group].label);
        page_place_cell(&table, &query->items.items[row->item]);
        table_cell(&table, "%s", query->items.items[row->item].label);
    }
    table_write(&table, page->out);
    page_write_left_out(page, rows.count, "function");
    VECTOR_FREE(&rows);
}

bool write_functions(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write(report, out, write_function_table);
}

typedef VECTOR(const CallEdge *) EdgeList;

typedef struct {
    EdgeList callers, callees;
} Neighbours;

static void add_call_row(const Page *page, Table *table, const char *role, const Item *item, uint64_t count,
                         uint64_t baseline)
{
    table_cell(table, "%s", role);
    table_cell(table, "%" PRIu64, count);
    page_share_cells(page, table, count, baseline);
    page_place_cell(table, item);
    table_cell(table, "%s", item->label);
}

static void add_neighbour_rows(const Page *page, Table *table, const EdgeList *edges, Direction direction)
{
    for (size_t i = 0; i < page_top(page, edges->count); i++) {
        const CallEdge *edge = edges->items[i];
        add_call_row(page, table, direction == CALLERS ? "caller" : "callee",
                     &page->query->items.items[direction == CALLERS ? edge->caller : edge->callee],
                     edge->total, edge->baseline_total);
    }
}

static void write_calls_of(const Page *page, const FunctionRow *row, const Neighbours *neighbours)
{
    const Item *item = &page->query->items.items[row->item];
    fprintf(page->out, "\n%s\n", item->label);
    Table table = {0};
    table_column(&table, "      ", ALIGN_LEFT);
    table_column(&table, "samples", ALIGN_RIGHT);
    page_share_columns(page, &table, "  share");
    table_column(&table, "module", ALIGN_LEFT);
    table_column(&table, "function", ALIGN_LEFT);
    add_neighbour_rows(page, &table, &neighbours->callers, CALLERS);
    add_call_row(page, &table, "total", item, row->total, row->baseline_total);
    add_call_row(page, &table, "self", item, row->self.count, row->self.baseline);
    add_neighbour_rows(page, &table, &neighbours->callees, CALLEES);
    table_write(&table, page->out);
    page_write_left_out(page, neighbours->callers.count, "caller");
    page_write_left_out(page, neighbours->callees.count, "callee");
}

/* The functions that match the focus; without one, the hottest. */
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
    CallEdges edges = {0};
    rank_edges(query, wanted, &edges);
    Neighbours *by_item = xcalloc(query->items.count, sizeof *by_item);
    VECTOR_FOR_EACH (edge, &edges) {
        if (wanted[edge->callee])
            VECTOR_PUSH(&by_item[edge->callee].callers, edge);
        if (wanted[edge->caller])
            VECTOR_PUSH(&by_item[edge->caller].callees, edge);
    }
    for (size_t i = 0; i < shown; i++) {
        Neighbours *neighbours = &by_item[rows.items[i].item];
        write_calls_of(page, &rows.items[i], neighbours);
        VECTOR_FREE(&neighbours->callers);
        VECTOR_FREE(&neighbours->callees);
    }
    page_write_left_out(page, rows.count, "function");
    free(by_item);
    free(wanted);
    VECTOR_FREE(&edges);
    VECTOR_FREE(&rows);
}

bool write_callers(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write(report, out, write_call_tables);
}
