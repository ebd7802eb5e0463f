/* Counted calls in the columns of `ltrace -c`, with times from the samples. */
#include <inttypes.h>

#include "base/hash.h"
#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/calls.h"

static void write_time(const CallRow *row, const CallRow *all, FILE *out)
{
    if (row->seconds > 0)
        fprintf(out, "%6.2f %11.6f ", share_percent(row->samples, all->samples), row->seconds);
    else
        fprintf(out, "%6s %11s ", "-", "-");
}

static void write_row(const Page *page, const CallRow *row, const CallRow *all, bool name_is_shared)
{
    const Item *item = &page->query->items.items[row->item];
    FILE *out = page->out;
    write_time(row, all, out);
    double each = calls_microseconds_each(row);
    if (each > 0)
        fprintf(out, "%11.*f ", each < 100 ? 3 : 0, each);
    else
        fprintf(out, "%11s ", "-");
    fprintf(out, "%9" PRIu64 " %s", row->calls, item->function_label);
    if (name_is_shared)
        fprintf(out, "@%s", item->module_label);
    if (page->report->baseline)
        fprintf(out, "  (%" PRIu64 " call%s before)", row->baseline_calls, plural(row->baseline_calls));
    fputc('\n', out);
}

static void write_call_rows(const Page *page)
{
    static const char rule[] = "------ ----------- ----------- --------- --------------------\n";
    CallRows rows = {0};
    calls_list(page->query, &rows);
    const Item *items = page->query->items.items;
    CallRow all = {0};
    Map names = {0};
    VECTOR_FOR_EACH (row, &rows) {
        all.calls += row->calls;
        all.samples += row->samples;
        all.seconds += row->seconds;
        ++*map_insert(&names, items[row->item].label_key);
    }
    fprintf(page->out, "# %s, from all threads\n# Times are sampled and include callees; - is in no sample\n",
            calls_claim(page->query));
    fputs("% time     seconds  usecs/call     calls function\n", page->out);
    fputs(rule, page->out);
    for (const CallRow *row = rows.items; row && row < rows.items + page_top(page, rows.count); row++)
        write_row(page, row, &all, *map_insert(&names, items[row->item].label_key) > 1);
    fputs(rule, page->out);
    write_time(&all, &all, page->out);
    fprintf(page->out, "%21" PRIu64 " total\n", all.calls);
    page_write_left_out(page, rows.count, "function");
    VECTOR_FREE(&rows);
    map_deinit(&names);
}

bool write_calls(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Page page = page_open(report, &report->selection, out);
    page_write_header(&page); /* a run too short for any sample still has its counts */
    if (report->profile->calls.count)
        write_call_rows(&page);
    else
        fputs("# No calls were counted; name the functions with --count=GLOB while sampling\n", out);
    page_write_notes(&page);
    page_close(&page);
    return true;
}
