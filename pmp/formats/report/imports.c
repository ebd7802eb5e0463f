/* The tree of Python's imports, with what each costs. */
#include "query/import_tree.h"

#include "base/alloc.h"
#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/order.h"

enum { DEEPEST_INDENT = 20 };

/* The costliest rows. No child costs more than its parent, and it comes later, so they form a tree. */
static bool *choose_rows(const Page *page, const ImportTree *tree)
{
    Ranks ranks = {0};
    for (size_t i = 0; i < tree->rows.count; i++)
        VECTOR_PUSH(&ranks, (Rank){.first = tree->rows.items[i].total, .tie = i, .row = (uint32_t)i});
    order_ranks(&ranks);
    bool *shown = xcalloc(ranks.count + 1, sizeof *shown);
    for (size_t i = 0; i < page_top(page, ranks.count) && i < ranks.count; i++)
        shown[ranks.items[i].row] = true;
    VECTOR_FREE(&ranks);
    return shown;
}

static void add_row(const Page *page, Table *table, const ImportRow *row)
{
    double seconds = profile_sample_seconds(page->query->profile);
    table_cell(table, "%.2f%%", share_percent(row->total, page->query->total.count));
    if (seconds > 0)
        table_cell(table, "%.0f", 1000 * seconds * (double)row->total);
    else
        table_text(table, "-");
    table_cell(table, "%.2f%%", share_percent(row->own, page->query->total.count));
    table_cell(table, "%.2f%%", share_percent(row->loading, page->query->total.count));
    table_cell(table, "%*s%s", 2 * (int)(row->depth < DEEPEST_INDENT ? row->depth : DEEPEST_INDENT), "",
               row->name);
}

static void write_import_tree(const Page *page)
{
    ImportTree tree = import_tree_build(page->query);
    if (!tree.total) {
        fputs(
            "# No sample is in a Python import. To see a program's start: pmp --format=imports -- COMMAND\n",
            page->out);
        return;
    }
    fputs("# own: the module's top level; loading: finding, reading and compiling what it imports\n",
          page->out);
    Table table = {0};
    table_column(&table, "total", ALIGN_RIGHT);
    table_column(&table, "ms", ALIGN_RIGHT);
    table_column(&table, "own", ALIGN_RIGHT);
    table_column(&table, "loading", ALIGN_RIGHT);
    table_column(&table, "module", ALIGN_LEFT);
    add_row(page, &table,
            &(ImportRow){.name = "[all imports]", .total = tree.total, .loading = tree.loading});
    bool *shown = choose_rows(page, &tree);
    for (size_t i = 0; i < tree.rows.count; i++)
        if (shown[i])
            add_row(page, &table, &tree.rows.items[i]);
    table_write(&table, page->out);
    page_write_left_out(page, tree.rows.count, "module");
    free(shown);
    import_tree_deinit(&tree);
}

bool write_imports(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Report alone = *report;
    alone.baseline = NULL;
    return page_write(&alone, out, write_import_tree);
}
