/* The hot stacks: count, share, and the frames from the leaf, joined by ":". */
#include <inttypes.h>

#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "formats/report/shorten.h"
#include "query/rank.h"

enum { LINES_OF_A_ROW = 2, NARROWEST_STACK = 40 };

/* A wide character that does not fit at the end of a line leaves a column empty. */
static size_t room_for_stack(size_t columns, size_t used)
{
    size_t room = LINES_OF_A_ROW * columns - 1;
    return room > used + NARROWEST_STACK ? room - used : NARROWEST_STACK;
}

static void write_row(const Page *page, const Path *row, Shortener *shortener)
{
    const Query *query = page->query;
    Change change = share_change(query, row->tally.count, row->tally.baseline);
    int used = fprintf(page->out, "%7" PRIu64 " %6.2f%%  ", row->tally.count, change.after);
    if (query->baseline)
        used += fprintf(page->out, "%6.2f%%  %8s  ", change.before, change_text(change).text);
    size_t columns = page->report->columns;
    if (columns && shortener_write(shortener, row, room_for_stack(columns, (size_t)used), page->out)) {
        fputc('\n', page->out);
        return;
    }
    for (uint32_t i = 0; i < row->depth; i++) {
        fputs_unlocked(query->items.items[row->items[i]].label, page->out);
        fputc_unlocked(i + 1 < row->depth ? ':' : '\n', page->out);
    }
}

static void write_rows(const Page *page)
{
    StackRows rows = {0};
    size_t all = rank_top_stacks(page->query, page->report->top, &rows);
    if (page->query->baseline)
        fputs("# count   share   before   change   stack\n", page->out);
    size_t shown = rows.count, left = all - shown;
    uint64_t rest = page->query->total.count;
    Shortener shortener = {.query = page->query};
    for (size_t i = 0; i < shown; i++) {
        write_row(page, &rows.items[i], &shortener);
        rest -= rows.items[i].tally.count;
    }
    if (left)
        fprintf(page->out, "# %zu more stack%s (%.2f%%) not shown; --top=0 shows all\n", left, plural(left),
                share_percent(rest, page->query->total.count));
    if (shortener.was_needed)
        fputs("# Long stacks are shortened: [+N] is N frames. A pipe (| cat) shows them whole\n", page->out);
    shortener_deinit(&shortener);
    VECTOR_FREE(&rows);
}

bool write_stacks(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write_with_findings(report, out, write_rows);
}
