/* Counted calls in the columns of `ltrace -c`, with times from the samples. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/page.h"
#include "formats/reports.h"
#include "profile/order.h"

typedef struct {
    const char *name, *module;
    uint64_t calls, baseline_calls;
    uint64_t samples;
    SampleId seen_in; /* the last sample that counted, so that recursion counts once */
    bool ambiguous;   /* another module has a counted function of this name */
} CallRow;

typedef struct {
    VECTOR(CallRow) rows;
    Map places; /* from function_hash to index + 1 */
    uint64_t calls, samples;
} CallTable;

static uint64_t text_hash(const char *text)
{
    return hash_bytes(text, strlen(text));
}

/* Counting knows a function by its symbol, and sampling may know its file too, so ids can differ. */
static uint64_t function_hash(const Profile *profile, FunctionId id)
{
    const Function *function = profile_function(profile, id);
    return hash_number(text_hash(profile_string(profile, function->name))) +
           text_hash(text_base_name(profile_string(profile, function->module)));
}

static void add_calls(const Report *report, const Profile *profile, CallTable *table)
{
    VECTOR_FOR_EACH (call, &profile->calls) {
        uint64_t *place = map_insert(&table->places, function_hash(profile, call->function));
        if (!*place) {
            const Function *function = profile_function(profile, call->function);
            StringId name = report->selection.raw && function->raw_name ? function->raw_name : function->name;
            VECTOR_PUSH(&table->rows,
                        (CallRow){.name = profile_string(profile, name),
                                  .module = text_base_name(profile_string(profile, function->module)),
                                  .seen_in = NO_ID});
            *place = table->rows.count;
        }
        CallRow *row = &table->rows.items[*place - 1];
        if (profile == report->profile) {
            row->calls += call->calls;
            table->calls += call->calls;
        } else {
            row->baseline_calls += call->calls;
        }
    }
}

/* Looks at every frame, since a counted function may be one that the reading folds away. */
static void add_samples(const Query *query, CallTable *table)
{
    const Profile *profile = query->profile;
    uint32_t *places = xcalloc(profile_frame_count(profile), sizeof *places);
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const uint64_t *place =
            map_find(&table->places, function_hash(profile, profile_frame(profile, id)->function));
        places[id] = place ? (uint32_t)*place : 0;
    }
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        size_t depth = 0;
        const FrameId *frames = profile_stack(profile, profile_sample(profile, id, &count)->stack, &depth);
        for (size_t i = 0; i < depth; i++) {
            CallRow *row = places[frames[i]] ? &table->rows.items[places[frames[i]] - 1] : NULL;
            if (row && row->seen_in != id && query_path_of(query, id)) {
                row->seen_in = id;
                row->samples += count;
                table->samples += count;
            }
        }
    }
    free(places);
}

static void order_calls(CallTable *table)
{
    Map names = {0};
    VECTOR_FOR_EACH (row, &table->rows)
        ++*map_insert(&names, text_hash(row->name));
    Ranks ranks = {0};
    VECTOR_FOR_EACH (row, &table->rows) {
        row->ambiguous = *map_insert(&names, text_hash(row->name)) > 1;
        VECTOR_PUSH(&ranks, (Rank){row->samples, row->calls,
                                   hash_number(text_hash(row->name)) + text_hash(row->module),
                                   (uint32_t)ranks.count});
    }
    map_deinit(&names);
    order_rows(table->rows.items, sizeof *table->rows.items, &ranks);
}

static void write_row(const Page *page, const CallTable *table, const CallRow *row)
{
    double seconds = (double)row->samples * profile_sample_seconds(page->report->profile);
    FILE *out = page->out;
    if (seconds > 0)
        fprintf(out, "%6.2f %11.6f ", share_percent(row->samples, table->samples), seconds);
    else
        fprintf(out, "%6s %11s ", "-", "-");
    double each = row->calls ? 1e6 * seconds / (double)row->calls : 0;
    if (each > 0 && row->module)
        fprintf(out, "%11.*f ", each < 1 ? 3 : each < 100 ? 1 : 0, each);
    else
        fprintf(out, "%11s ", row->module ? "-" : "");
    fprintf(out, "%9" PRIu64 " %s", row->calls, row->name);
    if (row->ambiguous)
        fprintf(out, "@%s", row->module);
    if (page->report->baseline && row->module)
        fprintf(out, "  (%" PRIu64 " call%s before)", row->baseline_calls, plural(row->baseline_calls));
    fputc('\n', out);
}

static void write_call_rows(const Page *page)
{
    static const char rule[] = "------ ----------- ----------- --------- --------------------\n";
    const Report *report = page->report;
    CallTable table = {0};
    add_calls(report, report->profile, &table);
    if (report->baseline)
        add_calls(report, report->baseline, &table);
    add_samples(page->query, &table);
    order_calls(&table);
    fputs("# Calls are exact, from all threads. Times are sampled and include callees; - is too short to be "
          "seen\n"
          "% time     seconds  usecs/call     calls function\n",
          page->out);
    fputs(rule, page->out);
    for (size_t i = 0; i < page_top(page, table.rows.count); i++)
        write_row(page, &table, &table.rows.items[i]);
    fputs(rule, page->out);
    write_row(page, &table, &(CallRow){.name = "total", .calls = table.calls, .samples = table.samples});
    page_write_left_out(page, table.rows.count, "function");
    VECTOR_FREE(&table.rows);
    map_deinit(&table.places);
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
