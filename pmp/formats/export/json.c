/* The selected samples as one JSON document, which pmp-profile(5) describes. */
#include "base/version.h"
#include "formats/common/words.h"
#include "formats/export/exports.h"
#include "formats/export/json_stream.h"
#include "query/calls.h"
#include "query/findings.h"
#include "query/threads.h"

/* Raised when a member goes or changes its meaning, and not for a new one. */
enum { JSON_VERSION = 1 };

static json_t *count_of(uint64_t count)
{
    return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

static json_t *known_real(double number)
{
    return number > 0 ? json_real(number) : json_null();
}

static json_t *string_of(const Profile *profile, StringId id)
{
    return json_known_string(profile_string(profile, id));
}

/* Adds "samples", "states", "gil" and "queued" to `object`, and returns it. */
static json_t *with_tally(json_t *object, const Tally *tally)
{
    json_t *states = json_object(), *gil = json_object();
    for (int state = 0; state < STATE_COUNT; state++)
        json_object_set_new(states, state_words[state], count_of(tally->states[state]));
    for (int role = GIL_HELD; role < GIL_ROLE_COUNT; role++)
        json_object_set_new(gil, gil_role_words[role], count_of(tally->gil[role]));
    json_object_set_new(object, "samples", count_of(tally->count));
    json_object_set_new(object, "states", states);
    json_object_set_new(object, "gil", gil);
    json_object_set_new(object, "queued",
                        tally->on_cpu + tally->queued == tally->states[STATE_RUNNING]
                            ? count_of(tally->queued)
                            : json_null());
    return object;
}

static json_t *describe_accuracy(const Query *query)
{
    static const char *const words[] = {
        [CALLS_EXACT] = "exact", [CALLS_LOWER_BOUNDS] = "lower-bounds", [CALLS_APPROXIMATE] = "approximate"};
    return query->profile->calls.count ? json_string(words[calls_accuracy(query)]) : json_null();
}

static json_t *describe_timeline(const Query *query)
{
    const Timeline *timeline = &query->profile->timeline;
    if (!timeline_exists(timeline))
        return json_null();
    int64_t coarse_until = 0;
    VECTOR_FOR_EACH (clock, &timeline->clocks)
        if (clock->buckets && clock->marks.items[clock->buckets].time > coarse_until)
            coarse_until = clock->marks.items[clock->buckets].time;
    return json_pack("{sf sf so}", "since", (double)query->window.time.start / SECOND, "until",
                     (double)query->window.time.end / SECOND, "coarse_until",
                     known_real((double)coarse_until / SECOND));
}

static json_t *describe_run(const Query *query)
{
    const Profile *profile = query->profile;
    const RunFacts *run = &profile->run;
    json_t *object = json_object(), *notes = json_array(), *kinds = json_array();
    json_object_set_new(object, "host", string_of(profile, run->host));
    json_object_set_new(object, "command", string_of(profile, run->command));
    json_object_set_new(object, "start_time", known_real((double)run->start_time / SECOND));
    json_object_set_new(object, "seconds", known_real((double)run->duration / SECOND));
    json_object_set_new(object, "suspended_seconds",
                        run->suspended < 0 ? json_null() : json_real((double)run->suspended / SECOND));
    json_object_set_new(object, "frequency", known_real(run->frequency));
    json_object_set_new(object, "sample_seconds", known_real(profile_sample_seconds(profile)));
    json_object_set_new(object, "samples", count_of(query->offered));
    json_object_set_new(object, "ticks", count_of(run->ticks));
    json_object_set_new(object, "missed_ticks", count_of(run->missed_ticks));
    json_object_set_new(object, "skipped_ticks", count_of(run->skipped_ticks));
    json_object_set_new(object, "lost_records", count_of(run->lost_records));
    VECTOR_FOR_EACH (note, &profile->notes) {
        json_array_append_new(notes, json_string(profile_string(profile, note->text)));
        json_array_append_new(kinds, json_string(note_kind_words[note->kind]));
    }
    json_object_set_new(object, "notes", notes);
    json_object_set_new(object, "note_kinds", kinds);
    json_object_set_new(object, "timeline", describe_timeline(query));
    json_object_set_new(object, "calls_accuracy", describe_accuracy(query));
    return object;
}

static json_t *describe_gil(const GilFacts *gil)
{
    if (gil->kind == GIL_NOT_PYTHON)
        return json_null();
    return json_pack("{ss so so so}", "kind", gil_kind_words[gil->kind], "ticks", count_of(gil->ticks),
                     "held_ticks", count_of(gil->held_ticks), "handovers",
                     gil->counts_handovers ? count_of(gil->handovers) : json_null());
}

static void write_processes(const Profile *profile, FILE *out)
{
    size_t written = 0;
    VECTOR_FOR_EACH (process, &profile->processes)
        if (process->serial)
            json_stream_element(out, written++,
                                json_pack("{so so so so so}", "pid", json_known_integer(process->pid), "name",
                                          string_of(profile, process->name), "command",
                                          string_of(profile, process->command), "ticks",
                                          count_of(process->ticks), "gil", describe_gil(&process->gil)));
}

static void write_threads(const Query *query, FILE *out)
{
    const Profile *profile = query->profile;
    ThreadRows rows = {0};
    threads_list(query, &rows);
    for (size_t i = 0; i < rows.count; i++) {
        const ThreadRow *row = &rows.items[i];
        json_t *thread =
            json_pack("{so so so sb so}", "pid", json_known_integer(row->process.pid), "tid",
                      json_known_integer(row->thread.tid), "name", string_of(profile, row->thread.name),
                      "exited", row->thread.exited, "wait", string_of(profile, row->wait));
        json_stream_element(out, i, with_tally(thread, &row->tally));
    }
    VECTOR_FREE(&rows);
}

static void write_calls(const Profile *profile, FILE *out)
{
    for (size_t i = 0; i < profile->calls.count; i++) {
        const Function *function = profile_function(profile, profile->calls.items[i].function);
        json_stream_element(out, i,
                            json_pack("{so so so}", "name", string_of(profile, function->name), "module",
                                      string_of(profile, function->module), "calls",
                                      count_of(profile->calls.items[i].calls)));
    }
}

static void write_findings(Query *query, FILE *out)
{
    Findings findings = findings_list(query);
    for (size_t i = 0; i < findings.all.count; i++) {
        const Finding *finding = &findings.all.items[i];
        json_t *tids = json_array();
        VECTOR_FOR_EACH (tid, &finding->tids)
            json_array_append_new(tids, json_integer(*tid));
        json_stream_element(out, i,
                            json_pack("{ss ss so so ss}", "kind", findings_kind_word(finding->kind), "text",
                                      finding->text, "tids", tids, "samples", count_of(finding->samples),
                                      "advice", finding->advice));
    }
    findings_deinit(&findings);
}

/* Those of its stack from the root; or, from the first link on, those of its holders. */
static json_t *labels_of(Query *query, const Stall *stall, bool of_holder)
{
    Stall part = *stall;
    if (of_holder) {
        part.key.stack = stall->key.blame - 1;
        part.key.blame = 0;
    }
    ItemIds stack = {0};
    stalls_stack(query, &part, &stack);
    json_t *labels = json_array();
    for (size_t i = stack.count; i-- > 0;)
        json_array_append_new(labels, json_string(query->items.items[stack.items[i]].label));
    VECTOR_FREE(&stack);
    return labels;
}

static void write_stalls(Query *query, FILE *out)
{
    const Profile *profile = query->profile;
    StallRows rows = stalls_list(query);
    size_t written = 0;
    VECTOR_FOR_EACH (row, &rows) {
        const Stall *stall = &row->stall;
        if (!row->is_selected)
            continue;
        json_t *object =
            json_pack("{si sf sf sb}", "tid", stall->tid, "start", (double)stall->time.start / SECOND,
                      "seconds", stall_seconds(stall), "partial", stall->partial);
        json_object_set_new(object, "function", json_known_string(row->function));
        json_object_set_new(object, "frames", labels_of(query, stall, false));
        json_object_set_new(object, "object", string_of(profile, stall->key.object));
        json_object_set_new(object, "holder", stall->key.blame ? labels_of(query, stall, true) : json_null());
        json_stream_element(out, written++, object);
    }
    VECTOR_FREE(&rows);
}

static json_t *describe_frame(const Item *item, const ItemCount *count)
{
    json_t *frame = json_pack("{ss ss}", "label", item->label, "name", item->name);
    json_object_set_new(frame, "language", json_string(language_words[item->language]));
    json_object_set_new(frame, "module", json_known_string(item->module));
    json_object_set_new(frame, "file", json_known_string(item->line ? item->file : item->function_file));
    json_object_set_new(frame, "line", json_known_integer(item->line));
    json_object_set_new(frame, "self", count_of(count->self));
    json_object_set_new(frame, "total", count_of(count->total.samples));
    return frame;
}

static void write_frames(const Query *query, const ItemList *items, FILE *out)
{
    ItemCount *counts = export_item_counts(query);
    for (size_t i = 0; i < items->ids.count; i++) {
        ItemId id = items->ids.items[i];
        json_stream_element(out, i, describe_frame(&query->items.items[id], &counts[id]));
    }
    free(counts);
}

static void write_stacks(const Query *query, const ItemList *items, FILE *out)
{
    PathList paths = export_paths_by_count(query);
    for (size_t i = 0; i < paths.count; i++) {
        json_t *stack = json_pack("{so}", "frames", json_of_path(paths.items[i], items));
        json_stream_element(out, i, with_tally(stack, &paths.items[i]->tally));
    }
    VECTOR_FREE(&paths);
}

bool write_json(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Query *query = export_query(report, false);
    ItemList items = export_items(query);
    fprintf(out, "{\"format\":\"pmp\",\"version\":%d,\"exporter\":\"pmp " PMP_VERSION "\"", JSON_VERSION);
    json_stream_put(out, ",\n\"run\":", describe_run(query));
    json_stream_put(out, ",\n\"selected\":", with_tally(json_object(), &query->total));
    json_stream_put(out, ",\n\"tracks\":", json_string(query_words(query, "threads")));
    fputs(",\n\"processes\":[", out);
    write_processes(report->profile, out);
    fputs("],\n\"threads\":[", out);
    write_threads(query, out);
    fputs("],\n\"calls\":[", out);
    write_calls(report->profile, out);
    fputs("],\n\"frames\":[", out);
    write_frames(query, &items, out);
    fputs("],\n\"stacks\":[", out);
    write_stacks(query, &items, out);
    fputs("],\n\"findings\":[", out);
    write_findings(query, out);
    fputs("],\n\"stalls\":[", out);
    write_stalls(query, out);
    fputs("]}\n", out);
    item_list_deinit(&items);
    query_destroy(query);
    return true;
}
