#include "formats/report/page.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "formats/common/words.h"
#include "query/findings.h"

Page page_open(const Report *report, const Selection *selection, FILE *out)
{
    Page page = {report, query_create(report->profile, report->baseline), out};
    query_update(page.query, selection);
    return page;
}

void page_close(Page *page)
{
    query_destroy(page->query);
}

static void write_target(const Census *census, FILE *out)
{
    if (!census->first)
        return;
    fputs(census->name, out);
    if (census->first->pid)
        fprintf(out, " (%d)", census->first->pid);
    if (census->processes > 1)
        fprintf(out, " and %s%zu other process%s", census->maybe_more ? "at least " : "",
                census->processes - 1, census->processes == 2 ? "" : "es");
    fputs(": ", out);
}

static uint64_t count_samples(const Profile *profile, bool of_tasks)
{
    uint64_t samples = 0;
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        if (profile_is_of_task(profile, profile_sample(profile, id, &count)) == of_tasks)
            samples += count;
    }
    return samples;
}

static void write_run(const Profile *profile, bool of_tasks, const char *prefix, FILE *out)
{
    const RunFacts *run = &profile->run;
    uint64_t samples = count_samples(profile, of_tasks);
    bool has_ticks = run->frequency > 0 && (run->ticks || !samples);
    fputs(prefix, out);
    Census census = census_take(profile, of_tasks);
    write_target(&census, out);
    if (has_ticks)
        fprintf(out, "%" PRIu64 " tick%s at %g Hz, ", run->ticks, plural(run->ticks), run->frequency);
    if (census.threads)
        fprintf(out, "%s%zu %s%s, ", census.more_threads ? "over " : "", census.threads, track_noun(of_tasks),
                plural(census.threads));
    fprintf(out, "%" PRIu64 " sample%s", samples, plural(samples));
    if (has_ticks)
        fprintf(out, ", %" PRIu64 " tick%s missed", run->missed_ticks, plural(run->missed_ticks));
    else if (run->frequency > 0)
        fprintf(out, " at %g Hz", run->frequency);
    else if (run->ticks)
        fprintf(out, " at %" PRIu64 " moment%s", run->ticks, plural(run->ticks));
    else
        fputs(", rate unknown", out);
    fputc('\n', out);
}

static void write_costs(const Profile *profile, FILE *out)
{
    const RunFacts *run = &profile->run;
    double seconds = (double)run->duration / SECOND;
    VECTOR_FOR_EACH (thread, &profile->threads)
        if (thread->fault.signal)
            fprintf(out, "# Thread %d got %s\n", thread->tid, fault_text(thread->fault).text);
    if (run->ticks == 1 && !run->suspended)
        fputs("# Target process not suspended\n", out);
    else if (run->ticks == 1 && run->suspended > 0) /* a share of one moment would mean nothing */
        fprintf(out, "# Target process suspended %.3f ms\n", (double)run->suspended / MILLISECOND);
    else if (run->duration > 0 && run->suspended >= 0)
        fprintf(out, "# Target process suspended %.2f%% of %.2f seconds\n",
                share_percent((uint64_t)run->suspended, (uint64_t)run->duration), seconds);
    else if (run->duration > 0)
        fprintf(out, "# Sampled for %.2f seconds\n", seconds);
    if (run->skipped_ticks)
        fprintf(out, "# Skipped %" PRIu64 " of the missed ticks so that the target could run\n",
                run->skipped_ticks);
    if (run->lost_records)
        fprintf(out, "# Lost %" PRIu64 " perf event record%s; try a lower --freq\n", run->lost_records,
                plural(run->lost_records));
    uint64_t overflow = profile_overflow(profile);
    if (overflow)
        fprintf(out, "# Too many distinct stacks to keep: %" PRIu64 " sample%s counted under [overflow]\n",
                overflow, plural(overflow));
}

static void write_pattern(FILE *out, const char *option, const char *pattern)
{
    char *lines = pattern ? xstrdup(pattern) : NULL;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        char *printable = text_printable(line);
        fprintf(out, " --%s=%s", option, printable);
        free(printable);
    }
    free(lines);
}

static void write_selection(const Page *page)
{
    const Selection *selection = &page->report->selection;
    const Query *query = page->query;
    FILE *out = page->out;
    if (!selection->states && !selection->no_idle && !selection->only_object &&
        selection->gil == GIL_UNRELATED && !selection->thread && !selection->module && !selection->focus &&
        !selection->ignore && !range_is_set(selection->range) && !selection->only_thread &&
        !selection->only_process)
        return;
    fprintf(out, "# Selected %" PRIu64 " of %" PRIu64 " sample%s", query->total.count, query->offered,
            plural(query->offered));
    if (range_is_set(selection->range))
        fprintf(out, " from %.2f to %.2f s", (double)query->window.time.start / SECOND,
                (double)query->window.time.end / SECOND);
    fputc(':', out);
    const char *before = " --state=";
    for (unsigned state = 0; state < STATE_COUNT; state++) {
        if (selection->states & 1U << state) {
            fprintf(out, "%s%s", before, selection->cpu ? cpu_use_words[selection->cpu] : state_words[state]);
            before = ",";
        }
    }
    if (selection->gil != GIL_UNRELATED)
        write_pattern(out, "gil", gil_role_words[selection->gil]);
    if (selection->no_idle)
        fputs(" --no-idle", out);
    if (selection->only_object)
        fputs(" one object", out);
    write_pattern(out, "thread", selection->thread);
    write_pattern(out, "module", selection->module);
    write_pattern(out, "focus", selection->focus);
    write_pattern(out, "ignore", selection->ignore);
    if (selection->only_thread || selection->only_process)
        fputs(selection->only_thread ? query_words(query, " one thread") : " one process", out);
    fputc('\n', out);
}

bool page_write_header(const Page *page)
{
    const Query *query = page->query;
    write_run(query->profile, query_is_of_tasks(query), "# ", page->out);
    write_costs(query->profile, page->out);
    if (page->report->is_excerpt)
        fprintf(page->out, "# Only the time from %.2f to %.2f s\n", (double)query->window.time.start / SECOND,
                (double)query->window.time.end / SECOND);
    write_selection(page);
    if (query->baseline) {
        write_run(query->baseline, query_is_of_tasks(query), "# Baseline: ", page->out);
        fputs(query->total.baseline
                  ? "# Changes are in percentage points; ~ marks one within sampling noise\n"
                  : "# The baseline has no selected samples to compare with\n",
              page->out);
    }
    if (!query->total.count)
        fprintf(page->out, "# %s\n", query_why_empty(query));
    return query->paths.count;
}

void page_write_notes(const Page *page)
{
    const Profile *profile = page->report->profile;
    Map versions = {0};
    VECTOR_FOR_EACH (note, &profile->notes)
        ++*map_insert(&versions, note_gist(profile, note));
    VECTOR_FOR_EACH (note, &profile->notes) {
        uint64_t gist = note_gist(profile, note), *count = map_insert(&versions, gist);
        if (!gist || *count)
            fprintf(page->out, "# Note: %s%s\n", gist && *count > 1 ? "In one of the merged profiles, " : "",
                    profile_string(profile, note->text));
        *count = 0;
    }
    map_deinit(&versions);
    if (!page->report->selection.tasks && profile_has_tasks(profile))
        fputs("# Note: This profile has tasks too. Add --tasks to see them.\n", page->out);
}

bool page_write(const Report *report, FILE *out, void (*body)(const Page *page))
{
    Page page = page_open(report, &report->selection, out);
    if (page_write_header(&page))
        body(&page);
    page_write_notes(&page);
    page_close(&page);
    return true;
}

static void write_top_findings(const Page *page)
{
    enum { MOST_SHOWN = 3 };
    Findings findings = findings_list(page->query);
    if (findings.all.count)
        fputs("# Findings (--format=why has the evidence)\n", page->out);
    for (size_t i = 0; i < findings.all.count && i < MOST_SHOWN; i++)
        fprintf(page->out, "#  %zu. %s\n", i + 1, findings.all.items[i].text);
    if (findings.all.count && findings.idle)
        fprintf(page->out, "#  %s\n", findings.idle);
    findings_deinit(&findings);
}

bool page_write_with_findings(const Report *report, FILE *out, void (*body)(const Page *page))
{
    Page page = page_open(report, &report->selection, out);
    if (page_write_header(&page))
        body(&page);
    page_write_notes(&page);
    write_top_findings(&page);
    page_close(&page);
    return true;
}

size_t page_top(const Page *page, size_t rows)
{
    return page->report->top && page->report->top < rows ? page->report->top : rows;
}

void page_write_left_out(const Page *page, size_t rows, const char *noun)
{
    size_t left = rows - page_top(page, rows);
    if (left)
        fprintf(page->out, "# %zu more %s%s not shown; --top=0 shows all\n", left, noun, plural(left));
}

ChangeText change_text(Change change)
{
    ChangeText result;
    double points = change.after - change.before;
    snprintf(result.text, sizeof result.text, "%+.2f%c", fabs(points) < 0.005 ? 0 : points,
             change.within_noise ? '~' : ' ');
    return result;
}

void page_share_columns(const Page *page, Table *table, const char *heading)
{
    table_column(table, heading, ALIGN_RIGHT);
    if (page->query->baseline) {
        table_column(table, "before", ALIGN_RIGHT);
        table_column(table, "change ", ALIGN_RIGHT);
    }
}

void page_share_cells(const Page *page, Table *table, uint64_t count, uint64_t baseline)
{
    Change change = share_change(page->query, count, baseline);
    table_cell(table, "%.2f%%", change.after);
    if (page->query->baseline) {
        table_cell(table, "%.2f%%", change.before);
        table_text(table, change_text(change).text);
    }
}

void page_place_cell(Table *table, const Item *item)
{
    if (item->language == LANGUAGE_PYTHON && item->first_line)
        table_cell(table, "%s:%u", item->module_label, item->first_line);
    else
        table_text(table, *item->module_label ? item->module_label : "-");
}

void page_id_cell(Table *table, int32_t id)
{
    if (id)
        table_cell(table, "%d", id);
    else
        table_text(table, "-");
}

void page_percent_cell(Table *table, uint64_t part, uint64_t whole)
{
    if (whole)
        table_cell(table, "%.1f%%", share_percent(part, whole));
    else
        table_text(table, "-");
}
