/* Each stall: when, how long, which thread, and its most common stack, which goes on into its holder's. */
#include "query/stalls.h"

#include <time.h>

#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "formats/report/shorten.h"
#include "query/order.h"

enum { INDENT = 8, LINES_OF_A_STACK = 3, NARROWEST_STACK = 40 };

static void write_time_of_day(const Page *page, int64_t time)
{
    int64_t start = page->report->profile->run.start_time;
    time_t seconds = (time_t)(start / SECOND + (start % SECOND + time) / SECOND);
    struct tm parts;
    char text[32];
    bool is_known =
        start > 0 && localtime_r(&seconds, &parts) && strftime(text, sizeof text, "%F %T", &parts);
    fprintf(page->out, "  %-19s", is_known ? text : "-");
}

static void write_stack(const Page *page, const Stall *stall, Shortener *shortener)
{
    ItemIds stack = {0};
    stalls_stack(page->query, stall, &stack);
    Path path = {stack.items, (uint32_t)stack.count, (uint32_t)stack.count, .group = NO_ID};
    size_t room = LINES_OF_A_STACK * page->report->columns;
    fprintf(page->out, "%*s", INDENT, "");
    if (room < INDENT + NARROWEST_STACK || !shortener_write(shortener, &path, room - INDENT - 1, page->out))
        for (size_t i = 0; i < stack.count; i++)
            fprintf(page->out, "%s%s", i ? ":" : "", page->query->items.items[stack.items[i]].label);
    fputc('\n', page->out);
    VECTOR_FREE(&stack);
}

static void write_row(const Page *page, const StallRow *row)
{
    const Profile *profile = page->report->profile;
    const Stall *stall = &row->stall;
    fprintf(page->out, "%9.3f %8.3f%c", (double)stall->time.start / SECOND, stall_seconds(stall),
            stall->partial ? '+' : ' ');
    write_time_of_day(page, stall->time.start);
    fprintf(page->out, " %7d  %s", stall->tid,
            profile_string(profile, profile->threads.items[stall->key.thread].name));
    if (*row->function)
        fprintf(page->out, ", in %s", row->function);
    if (*row->holder)
        fprintf(page->out, ", %sheld up by %s", row->is_inferred ? "probably " : "", row->holder);
    fputc('\n', page->out);
}

/* Leaves the longest that --top allows selected. Returns how many there were. */
static size_t keep_longest(const Page *page, StallRows *rows)
{
    Ranks ranks = {0};
    for (uint32_t i = 0; i < rows->count; i++)
        if (rows->items[i].is_selected)
            VECTOR_PUSH(&ranks, (Rank){.first = (uint64_t)(rows->items[i].stall.time.end -
                                                           rows->items[i].stall.time.start),
                                       .tie = i,
                                       .row = i});
    order_ranks(&ranks);
    size_t count = ranks.count;
    for (size_t i = page_top(page, count); i < count; i++)
        rows->items[ranks.items[i].row].is_selected = false;
    VECTOR_FREE(&ranks);
    return count;
}

static void write_rows(const Page *page)
{
    StallRows rows = stalls_list(page->query);
    size_t count = keep_longest(page, &rows);
    if (!timeline_exists(&page->report->profile->timeline))
        fputs("# This profile has no timeline, so its stalls are unknown\n", page->out);
    else if (!count)
        fputs(rows.count ? "# No stall has a stack that passes the patterns\n" : "# No stalls\n", page->out);
    else
        fputs("#   start  seconds   time of day             tid  thread\n", page->out);
    Shortener shortener = {.query = page->query};
    bool has_partial = false;
    VECTOR_FOR_EACH (row, &rows) {
        if (!row->is_selected)
            continue;
        write_row(page, row);
        write_stack(page, &row->stall, &shortener);
        has_partial |= row->stall.partial;
    }
    if (has_partial)
        fputs("# + marks a stall whose start or end was not seen\n", page->out);
    page_write_left_out(page, count, "shorter stall");
    shortener_deinit(&shortener);
    VECTOR_FREE(&rows);
}

bool write_stalls(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Report blamed = *report;
    blamed.baseline = NULL;
    blamed.selection.blame = true;
    return page_write(&blamed, out, write_rows);
}
