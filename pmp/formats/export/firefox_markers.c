#include "formats/export/firefox_markers.h"

#include <string.h>

#include "base/alloc.h"
#include "formats/export/json_stream.h"
#include "query/order.h"

enum { PHASE_INTERVAL = 1 };

/* A wait is marked if it lasts that many samples, and one part in that many of the whole. */
enum { SHORTEST_WAIT_SAMPLES = 10, MOST_WAITS = 200 };

typedef struct {
    TimeSpan time;
    uint32_t name;
    Category category;
    json_t *data;
    size_t serial;
} Marker;

typedef struct {
    Query *query;
    const RowPlan *plan;
    ThreadTables *tables;
    VECTOR(Marker) all;
} Markers;

static json_t *field(const char *key, const char *label, const char *format)
{
    return json_pack("{ss ss ss sb}", "key", key, "label", label, "format", format, "searchable",
                     !strcmp(format, "string"));
}

static json_t *kind(const char *name, const char *label, bool is_in_track, const char *description,
                    json_t *fields)
{
    json_t *places = json_pack("[ss]", "marker-chart", "marker-table");
    if (is_in_track)
        json_array_append_new(places, json_string("timeline-overview"));
    return json_pack("{ss ss* ss* so ss so}", "name", name, "chartLabel", label, "tableLabel", label,
                     "display", places, "description", description, "fields", fields);
}

json_t *markers_describe_kinds(void)
{
    json_t *stall =
        json_pack("[oooooo]", field("function", "Function", "string"), field("length", "Length", "duration"),
                  field("object", "Waits on", "string"), field("holder", "Blocked by", "string"),
                  field("waker", "Woken by", "string"), field("partial", "Partial", "string"));
    json_t *wait = json_pack("[o]", field("wait", "Waits in", "string"));
    return json_pack(
        "[oooo]",
        kind("Stall", "{marker.data.function}", true,
             "A usually responsive thread stayed away from its loop. The stack is its most common one.",
             stall),
        kind("Wait", "{marker.data.wait}", false, "The thread stayed off the CPU, in one stack.", wait),
        kind("Gap", NULL, true, "Nothing was sampled during this time.", json_array()),
        kind("Coarse", NULL, true,
             "The timeline was coarsened here to bound its memory. Totals are exact, but the samples of each "
             "stretch are spread evenly over it, and their order means nothing.",
             json_array()));
}

/* Takes `data`. A stall can reach out of the range that is written. */
static void add_marker(Markers *markers, const char *name, TimeSpan time, Category category, json_t *data)
{
    TimeSpan extent = markers->plan->extent;
    time.start = time.start > extent.start ? time.start : extent.start;
    time.end = time.end < extent.end ? time.end : extent.end;
    Marker marker = {time, thread_tables_string(markers->tables, name), category, data, markers->all.count};
    VECTOR_PUSH(&markers->all, marker);
}

static void set_known(json_t *data, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(data, key, json_string(text));
}

static void set_stack(json_t *data, uint32_t stack)
{
    if (stack != NO_ID)
        json_object_set_new(data, "cause", json_pack("{sI}", "stack", (json_int_t)stack));
}

static void add_stall(Markers *markers, const StallRow *row)
{
    const Stall *stall = &row->stall;
    Category category = category_of_key(&stall->key);
    json_t *data =
        json_pack("{ss ss sf}", "type", "Stall", "function", *row->function ? row->function : "[unknown]",
                  "length", stall_seconds(stall) * 1000);
    set_known(data, "object", profile_string(markers->query->profile, stall->key.object));
    set_known(data, row->is_inferred ? "waker" : "holder", row->holder);
    set_known(data, "partial", stall->partial ? "not all of it was seen" : "");
    ItemIds stack = {0};
    stalls_stack(markers->query, stall, &stack);
    set_stack(data, thread_tables_stack(markers->tables, stack.items, stack.count, category));
    VECTOR_FREE(&stack);
    add_marker(markers, "Stall", in_microseconds(stall->time), category, data);
}

static bool is_wait(const RowPlan *plan, const SampleRow *row)
{
    if (row->sample == NO_ID || row->is_coarse)
        return false;
    Category category = plan->samples[row->sample].category;
    return category == CATEGORY_QUEUED || category == CATEGORY_GIL_WAIT || category == CATEGORY_BLOCKED;
}

static bool is_same_wait(const RowPlan *plan, const SampleRow *first, const SampleRow *row)
{
    if (!is_wait(plan, row))
        return false;
    const SampleShare *left = &plan->samples[first->sample], *right = &plan->samples[row->sample];
    const SampleKey *before = profile_sample(plan->query->profile, first->sample, NULL);
    const SampleKey *now = profile_sample(plan->query->profile, row->sample, NULL);
    return left->category == right->category && left->path_rank == right->path_rank &&
           before->wait == now->wait && before->object == now->object;
}

static void add_wait(Markers *markers, SampleId sample, TimeSpan time)
{
    const Profile *profile = markers->query->profile;
    const SampleKey *key = profile_sample(profile, sample, NULL);
    Category category = markers->plan->samples[sample].category;
    char *wait = xasprintf("%s%s%s", profile_string(profile, key->wait), key->wait && key->object ? ": " : "",
                           profile_string(profile, key->object));
    json_t *data = json_pack("{ss}", "type", "Wait");
    set_known(data, "wait", wait);
    set_stack(data, thread_tables_path(markers->tables, query_path_of(markers->query, sample), category));
    add_marker(markers, category_name(category), time, category, data);
    free(wait);
}

/* A track's graph shows CPU use, so there a wait looks like idleness. */
static void add_waits(Markers *markers, const TrackRows *rows)
{
    const RowPlan *plan = markers->plan;
    double shortest = SHORTEST_WAIT_SAMPLES * profile_sample_seconds(plan->query->profile) * 1e6;
    for (size_t i = 0; i < rows->rows.count;) {
        const SampleRow *first = &rows->rows.items[i++];
        if (!is_wait(plan, first))
            continue;
        while (i < rows->rows.count && is_same_wait(plan, first, &rows->rows.items[i]))
            i++;
        TimeSpan time = {first->covers.start, rows->rows.items[i - 1].covers.end};
        int64_t length = time.end - time.start;
        if ((double)length >= shortest && length >= (plan->extent.end - plan->extent.start) / MOST_WAITS)
            add_wait(markers, first->sample, time);
    }
}

static int compare_markers(const void *left_marker, const void *right_marker)
{
    const Marker *left = left_marker, *right = right_marker;
    return left->time.start != right->time.start ? ORDER_OF(left->time.start, right->time.start)
                                                 : ORDER_OF(left->serial, right->serial);
}

/* Gives up the markers' data. */
static void write_table(const Marker *markers, size_t count, FILE *out)
{
    fprintf(out, ",\n\"markers\":{\"length\":%zu,\"name\":[", count);
    for (size_t i = 0; i < count; i++)
        json_stream_number(out, i, markers[i].name);
    fputs("],\"startTime\":[", out);
    for (size_t i = 0; i < count; i++)
        json_stream_thousandths(out, i, markers[i].time.start);
    fputs("],\"endTime\":[", out);
    for (size_t i = 0; i < count; i++)
        json_stream_thousandths(out, i, markers[i].time.end);
    fputs("],\"phase\":[", out);
    for (size_t i = 0; i < count; i++)
        json_stream_number(out, i, PHASE_INTERVAL);
    fputs("],\"category\":[", out);
    for (size_t i = 0; i < count; i++)
        json_stream_number(out, i, markers[i].category);
    fputs("],\"data\":[", out);
    for (size_t i = 0; i < count; i++)
        json_stream_element(out, i, markers[i].data);
    fputs("]}", out);
}

void markers_write(Query *query, const RowPlan *plan, const ViewerTrack *track, const TrackRows *rows,
                   ThreadTables *tables, FILE *out)
{
    Markers markers = {.query = query, .plan = plan, .tables = tables};
    for (size_t i = 0; i < track->stalls.count; i++)
        add_stall(&markers, track->stalls.items[i]);
    if (track->track->thread.tid) /* else the rows are of many threads */
        add_waits(&markers, rows);
    VECTOR_FOR_EACH (span, &rows->gaps)
        add_marker(&markers, "Not sampled", *span, CATEGORY_OTHER, json_pack("{ss}", "type", "Gap"));
    VECTOR_FOR_EACH (span, &rows->coarse)
        add_marker(&markers, "Order unknown", *span, CATEGORY_OTHER, json_pack("{ss}", "type", "Coarse"));
    if (markers.all.count)
        qsort(markers.all.items, markers.all.count, sizeof(Marker), compare_markers);
    write_table(markers.all.items, markers.all.count, out);
    VECTOR_FREE(&markers.all);
}
