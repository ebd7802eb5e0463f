/* The hot stacks: count, share, and the frames from the leaf, joined by ":". */
#include <inttypes.h>

#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/rank.h"

static void write_row(const Page *page, const Path *row)
{
    const Query *query = page->query;
    Change change = share_change(query, row->tally.count, row->tally.baseline);
    fprintf(page->out, "%7" PRIu64 " %6.2f%%  ", row->tally.count, change.after);
    if (query->baseline)
        fprintf(page->out, "%6.2f%%  %8s  ", change.before, change_text(change).text);
    for (uint32_t i = 0; i < row->depth; i++) {
        fputs_unlocked(query->items.items[row->items[i]].label, page->out);
        fputc_unlocked(i + 1 < row->depth ? ':' : '\n', page->out);
    }
}

static void write_rows(const Page *page)
{
    StackRows rows = {0};
    rank_stacks(page->query, &rows);
    if (page->query->baseline)
        fputs("# count   share   before   change   stack\n", page->out);
    size_t shown = page_top(page, rows.count), left = rows.count - shown;
    uint64_t rest = page->query->total.count;
    for (size_t i = 0; i < shown; i++) {
        write_row(page, &rows.items[i]);
        rest -= rows.items[i].tally.count;
    }
    if (left)
        fprintf(page->out, "# %zu more stack%s (%.2f%%) not shown; --top=0 shows all\n", left, plural(left),
                share_percent(rest, page->query->total.count));
    VECTOR_FREE(&rows);
}

bool write_stacks(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write_with_findings(report, out, write_rows);
}
