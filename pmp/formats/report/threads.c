/* Each thread's time by state, busiest first. */
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/order.h"

typedef struct {
    bool pids, gil;
    Map baseline_running, baseline_samples; /* by the hash of a thread's name */
} Layout;

static uint64_t name_hash(const Profile *profile, StringId name)
{
    return hash_text(profile_string(profile, name));
}

/* Thread ids change from run to run, so a thread is compared with all the baseline's of its name. */
static void sum_baseline(const Report *report, Layout *layout)
{
    Query *query = query_create(report->baseline, NULL);
    Selection selection = report->selection;
    selection.only_thread = selection.only_process = 0;
    query_update(query, &selection);
    ThreadRows rows = {0};
    threads_list(query, &rows);
    VECTOR_FOR_EACH (row, &rows) {
        uint64_t name = name_hash(report->baseline, row->thread.name);
        *map_insert(&layout->baseline_running, name) += row->tally.states[STATE_RUNNING];
        *map_insert(&layout->baseline_samples, name) += row->tally.count - row->tally.states[STATE_UNKNOWN];
    }
    VECTOR_FREE(&rows);
    query_destroy(query);
}

static void add_columns(const Page *page, const Layout *layout, Table *table)
{
    if (layout->pids)
        table_column(table, "pid", ALIGN_RIGHT);
    table_column(table, query_is_of_tasks(page->query) ? "task" : "tid", ALIGN_RIGHT);
    table_column(table, "samples", ALIGN_RIGHT);
    page_share_columns(page, table, "running");
    table_column(table, "waiting", ALIGN_RIGHT);
    table_column(table, "disk", ALIGN_RIGHT);
    if (layout->gil) {
        table_column(table, "has GIL", ALIGN_RIGHT);
        table_column(table, "wants GIL", ALIGN_RIGHT);
    }
    table_column(table, "name", ALIGN_LEFT);
    table_column(table, "waits in", ALIGN_LEFT);
    table_column(table, "mostly in", ALIGN_LEFT);
}

static void add_row(const Page *page, Layout *layout, const ThreadRow *row, Table *table)
{
    const Profile *profile = page->report->profile;
    const Tally *tally = &row->tally;
    uint64_t known = tally->count - tally->states[STATE_UNKNOWN];
    if (layout->pids)
        page_id_cell(table, row->process.pid);
    page_id_cell(table, row->thread.tid);
    table_cell(table, "%" PRIu64, tally->count);
    page_percent_cell(table, tally->states[STATE_RUNNING], known);
    if (page->query->baseline) {
        uint64_t name = name_hash(profile, row->thread.name);
        uint64_t running = *map_insert(&layout->baseline_running, name);
        uint64_t samples = *map_insert(&layout->baseline_samples, name);
        page_percent_cell(table, running, samples);
        Change change = share_compare(tally->states[STATE_RUNNING], known, running, samples);
        table_text(table, known && samples ? change_text(change).text : "- ");
    }
    page_percent_cell(table, tally->states[STATE_WAITING], known);
    page_percent_cell(table, tally->states[STATE_DISK], known);
    if (layout->gil) {
        uint64_t whole = row->process.gil.kind == GIL_PRESENT ? tally->count : 0;
        page_percent_cell(table, tally->gil[GIL_HELD], whole);
        page_percent_cell(table, tally->gil[GIL_WAITING], whole);
    }
    table_cell(table, "%s%s", row->thread.name ? profile_string(profile, row->thread.name) : "-",
               row->thread.exited && !row->thread.tid ? " (exited, merged)" : "");
    table_text(table, row->wait ? profile_string(profile, row->wait) : "-");
    table_text(table, page->query->items.items[row->hottest].label);
}

/* Otherwise one thread would pass for two. */
static void explain_repeats(const Page *page, const ThreadRow *rows, size_t count)
{
    ProcessId *last = census_last_entries(page->report->profile);
    Map entries = {0};
    for (const ThreadRow *row = rows; row < rows + count; row++) {
        uint64_t *entry =
            map_insert(&entries, (uint64_t)last[row->thread.process] << 32 | (uint32_t)row->thread.tid);
        if (row->thread.tid && *entry && *entry != row->process.serial) {
            fprintf(page->out, "# A thread such as %d has a row for each program that it ran\n",
                    row->thread.tid);
            break;
        }
        *entry = row->process.serial;
    }
    map_deinit(&entries);
    free(last);
}

static void write_thread_table(const Page *page)
{
    ThreadRows rows = {0};
    threads_list(page->query, &rows);
    Layout layout = {0};
    Ranks ranks = {0};
    size_t sampled = 0;
    VECTOR_FOR_EACH (row, &rows) {
        layout.pids |= row->thread.process != rows.items[0].thread.process;
        layout.gil |= row->process.gil.kind == GIL_PRESENT;
        sampled += row->tally.count > 0;
        VECTOR_PUSH(&ranks, (Rank){row->tally.states[STATE_RUNNING] + row->tally.states[STATE_DISK],
                                   row->tally.count, ranks.count, (uint32_t)ranks.count});
    }
    order_rows(rows.items, sizeof *rows.items, &ranks);
    if (page->query->baseline)
        sum_baseline(page->report, &layout);

    Table table = {0};
    add_columns(page, &layout, &table);
    for (size_t i = 0; i < page_top(page, sampled); i++)
        add_row(page, &layout, &rows.items[i], &table);
    table_write(&table, page->out);
    page_write_left_out(page, sampled, query_words(page->query, "thread"));
    if (!query_is_of_tasks(page->query))
        explain_repeats(page, rows.items, page_top(page, sampled));
    map_deinit(&layout.baseline_running);
    map_deinit(&layout.baseline_samples);
    VECTOR_FREE(&rows);
}

bool write_threads(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write(report, out, write_thread_table);
}
