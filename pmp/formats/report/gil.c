/* How much of the time the GIL is held, by whom, and who waits for it. */
#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "formats/report/gil_advice.h"
#include "formats/report/reports.h"
#include "query/order.h"
#include "query/rank.h"

/* NULL if there are figures to show. */
static const char *why_no_figures(const Profile *profile, const GilSummary *gil)
{
    if (gil->kind == GIL_FREE_THREADED)
        return "There is no GIL: this is a free-threaded build of Python";
    if (gil->kind == GIL_UNREADABLE)
        return "GIL load unknown: the state of this interpreter could not be read";
    if (gil->ticks)
        return NULL;
    if (gil->kind == GIL_PRESENT)
        return "GIL load unknown: it was not read on any tick";
    return profile->run.ticks ? "There is no GIL: no Python interpreter was found in the target"
                              : "GIL load unknown: the profile has no record of it";
}

static void write_figures(const Report *report, const GilSummary *gil, FILE *out)
{
    fprintf(out, "GIL held %.1f%% +/- %.1f%% (95%% confidence, %" PRIu64 " tick%s", gil->held, gil->margin,
            gil->ticks, plural(gil->ticks));
    if (gil->processes > 1)
        fprintf(out, "; the mean of %s%zu processes", gil->maybe_more ? "at least " : "", gil->processes);
    fprintf(out, ")\nWaiters: %.2f on average\n", gil->waiters);
    if (gil->handovers_per_second >= 0)
        fprintf(out, "Handovers: %.1f a second\n", gil->handovers_per_second);
    else if (report->is_excerpt)
        fputs("Handovers: unknown for a part of a run\n", out);
    else
        fputs(report->profile->run.recording ? "Handovers: unknown\n"
                                             : "Handovers: unknown, since this Python does not count them\n",
              out);
    /* A busy machine delays ticks most while the target runs, so those that are taken are no fair draw. */
    const RunFacts *run = &report->profile->run;
    if (run->missed_ticks > run->ticks / 9)
        fprintf(out, "Caution: %.0f%% of the ticks were missed, so the error can exceed the margin\n",
                share_percent(run->missed_ticks, run->ticks + run->missed_ticks));
    if (!report->baseline)
        return;
    GilSummary before = gil_summarize(report->baseline, 0);
    Change change = share_compare(gil->held_ticks, gil->ticks, before.held_ticks, before.ticks);
    if (before.ticks)
        fprintf(out, "Baseline: %.1f%% held, %.2f waiters; change in percentage points %s\n", before.held,
                before.waiters, change_text(change).text);
    else
        fputs("Baseline: no record of a GIL\n", out);
}

/* A process has an entry for each Python that it ran, and its threads a row in each. Leaves one row of each
 * thread with samples, and gives all rows the ticks of their whole process. */
static void join_programs(const Report *report, ThreadRows *rows)
{
    ProcessId *last = census_last_entries(report->profile);
    GilProcesses processes = gil_list_processes(report->profile, report->selection.only_process);
    Map ticks = {0}, places = {0};
    VECTOR_FOR_EACH (process, &processes)
        *map_insert(&ticks, last[process->id]) = process->gil.ticks;
    VECTOR_FOR_EACH (row, rows) {
        if (row->process.gil.kind != GIL_PRESENT)
            continue;
        uint64_t process = last[row->thread.process];
        row->process.gil.ticks = *map_insert(&ticks, process);
        uint64_t *place = map_insert(&places, process << 32 | (uint32_t)row->thread.tid);
        ThreadRow *earlier = *place ? &rows->items[*place - 1] : NULL;
        if (earlier && row->thread.tid && earlier->thread.process != row->thread.process) {
            tally_add(&row->tally, &earlier->tally);
            earlier->tally = (Tally){0};
        }
        *place = (uint64_t)(row - rows->items) + 1;
    }
    map_deinit(&places);
    map_deinit(&ticks);
    VECTOR_FREE(&processes);
    free(last);
}

static void write_thread_shares(const Page *page, bool pids)
{
    const Profile *profile = page->report->profile;
    ThreadRows rows = {0};
    threads_list(page->query, &rows);
    join_programs(page->report, &rows);
    Ranks ranks = {0};
    size_t listed = 0;
    VECTOR_FOR_EACH (row, &rows) {
        bool lists = row->tally.count && row->process.gil.kind == GIL_PRESENT;
        listed += lists;
        VECTOR_PUSH(&ranks, (Rank){lists ? 1 + row->tally.gil[GIL_HELD] : 0, row->tally.gil[GIL_WAITING],
                                   ranks.count, (uint32_t)ranks.count});
    }
    order_rows(rows.items, sizeof *rows.items, &ranks);

    fputs("\nThreads, as shares of their process's time:\n", page->out);
    Table table = {0};
    table_column(&table, "holds", ALIGN_RIGHT);
    table_column(&table, "waits", ALIGN_RIGHT);
    if (pids)
        table_column(&table, "pid", ALIGN_RIGHT);
    table_column(&table, "tid", ALIGN_RIGHT);
    table_column(&table, "name", ALIGN_LEFT);
    for (size_t i = 0; i < page_top(page, listed); i++) {
        const ThreadRow *row = &rows.items[i];
        page_percent_cell(&table, row->tally.gil[GIL_HELD], row->process.gil.ticks);
        page_percent_cell(&table, row->tally.gil[GIL_WAITING], row->process.gil.ticks);
        if (pids)
            page_id_cell(&table, row->process.pid);
        page_id_cell(&table, row->thread.tid);
        table_text(&table, profile_string(profile, row->thread.name));
    }
    table_write(&table, page->out);
    page_write_left_out(page, listed, "thread");
    VECTOR_FREE(&rows);
}

/* The innermost Python or Cython function, since every waiter's leaf is the same lock. */
static ItemId responsible_item(const Query *query, const Path *path)
{
    for (uint32_t i = 0; i < path->own_depth; i++) {
        Language language = query->items.items[path->items[i]].language;
        if (language == LANGUAGE_PYTHON || language == LANGUAGE_CYTHON)
            return path->items[i];
    }
    return path->items[0];
}

typedef struct {
    uint64_t count;
    ItemId leaf; /* the hottest below it */
    uint64_t leaf_count;
} Blame;

/* By item, for the caller to free. */
static Blame *assign_blame(const Query *query, GilRole role)
{
    const Item *items = query->items.items;
    Blame *by_item = xcalloc(query->items.count, sizeof *by_item);
    Map leaves = {0};
    VECTOR_FOR_EACH (path, &query->paths) {
        uint64_t count = path->tally.gil[role];
        if (!count)
            continue;
        ItemId item = responsible_item(query, path), leaf = path->items[0];
        Blame *blame = &by_item[item];
        blame->count += count;
        uint64_t sum = *map_insert(&leaves, (uint64_t)item << 32 | leaf) += count;
        if (sum > blame->leaf_count ||
            (sum == blame->leaf_count && order_compare_items(&items[leaf], &items[blame->leaf]) < 0)) {
            blame->leaf = leaf;
            blame->leaf_count = sum;
        }
    }
    map_deinit(&leaves);
    return by_item;
}

static int compare_items(const void *left, const void *right, const Item *items __attribute__((unused)))
{
    return order_compare_items(left, right);
}

static void write_functions_in_role(const Page *page, GilRole role)
{
    const Query *query = page->query;
    const char *verb = role == GIL_HELD ? "hold" : "wait for";
    if (!query->total.gil[role]) {
        fprintf(page->out, "\nNo function was seen to %s it.\n", verb);
        return;
    }
    const Item *items = query->items.items;
    Blame *by_item = assign_blame(query, role);
    Ranks ranks = {0};
    for (ItemId id = 0; id < query->items.count; id++)
        if (by_item[id].count)
            VECTOR_PUSH(&ranks, (Rank){by_item[id].count, by_item[id].leaf_count, items[id].key, id});
    order_by_heat(&ranks, items, sizeof *items, compare_items, query);

    fprintf(page->out, "\nFunctions that %s it:\n", verb);
    Table table = {0};
    table_column(&table, "share", ALIGN_RIGHT);
    table_column(&table, "samples", ALIGN_RIGHT);
    table_column(&table, "function", ALIGN_LEFT);
    if (role == GIL_HELD)
        table_column(&table, "mostly in", ALIGN_LEFT);
    for (const Rank *rank = ranks.items; rank && rank < ranks.items + page_top(page, ranks.count); rank++) {
        const Blame *blame = &by_item[rank->row];
        page_percent_cell(&table, blame->count, query->total.gil[role]);
        table_cell(&table, "%" PRIu64, blame->count);
        table_text(&table, items[rank->row].label);
        if (role == GIL_HELD)
            table_text(&table, blame->leaf == rank->row ? "itself" : items[blame->leaf].label);
    }
    table_write(&table, page->out);
    page_write_left_out(page, ranks.count, "function");
    VECTOR_FREE(&ranks);
    free(by_item);
}

bool write_gil(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    GilSummary gil = gil_summarize(report->profile, report->selection.only_process);
    const char *why_not = why_no_figures(report->profile, &gil);
    if (why_not)
        fprintf(out, "%s\n", why_not);
    else
        write_figures(report, &gil, out);

    Report alone = *report;
    alone.baseline = NULL;
    Selection of_threads = alone.selection;
    of_threads.tasks = false;
    Page page = page_open(&alone, &of_threads, out);
    if (page_write_header(&page) && !why_not) {
        write_thread_shares(&page, gil.processes > 1);
        write_functions_in_role(&page, GIL_HELD);
        write_functions_in_role(&page, GIL_WAITING);
    }
    page_write_notes(&page);
    gil_advice_write(&page, &gil);
    page_close(&page);
    return true;
}

static void write_averages(ReportProgress *progress, double held, double seconds, FILE *out)
{
    static const struct {
        double seconds;
        const char *name;
    } spans[GIL_AVERAGES] = {{10, "10s"}, {60, "1m"}, {300, "5m"}};
    fputs("  averages", out);
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        double kept = exp(-seconds / spans[i].seconds);
        progress->held[i] = progress->held[i] * kept + held * (1 - kept);
        progress->weight[i] = progress->weight[i] * kept + (1 - kept);
        fprintf(out, " %5.1f%% (%s)", progress->held[i] / progress->weight[i], spans[i].name);
    }
}

void write_gil_load(const Report *report, ReportProgress *progress, FILE *out)
{
    const Profile *profile = report->profile;
    GilSummary now = gil_summarize(profile, report->selection.only_process), *last = &progress->gil;
    if (now.ticks < last->ticks || profile->run.duration < progress->duration) /* it was reset */
        *progress = (ReportProgress){0};
    const char *why_not = why_no_figures(profile, &now);
    uint64_t ticks = now.ticks - last->ticks;
    double seconds = (double)(profile->run.duration - progress->duration) / SECOND;
    if (why_not || !ticks || seconds <= 0) {
        fprintf(out, "%s\n", why_not ? why_not : "GIL load unknown: no tick since the last line");
        return;
    }
    double held = share_percent(now.held_ticks - last->held_ticks, ticks);
    fprintf(out, "GIL held %5.1f%%", held);
    write_averages(progress, held, seconds, out);
    fprintf(out, "  waiters %.2f  at %.1f s\n",
            ((double)now.waiting_samples - (double)last->waiting_samples) / (double)ticks,
            (double)profile->run.duration / SECOND);
    if (now.processes > 1)
        gil_advice_write_busiest(report, out);
    *last = now;
    progress->duration = profile->run.duration;
}
