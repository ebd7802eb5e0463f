/* The Firefox Profiler's processed format: each thread's samples in order of time, with markers. */
#include <inttypes.h>

#include "base/version.h"
#include "formats/export/exports.h"
#include "formats/export/firefox_markers.h"
#include "formats/export/json_stream.h"

/* The Firefox Profiler upgrades any older version as it loads it. 55 is the last in which each thread has its
 * own strings, and the first releases of Perfetto that import the format look for them nowhere else. */
enum { PROCESSED_VERSION = 55, GECKO_VERSION = 31 };

enum { MOST_VISIBLE_TRACKS = 20 };

typedef struct {
    Query *query;
    RowPlan plan;
    ViewerTracks tracks;
    Interner libraries;
} Writer;

static json_t *milliseconds(int64_t microseconds)
{
    return json_real((double)microseconds / 1000);
}

static double interval_of(const Profile *profile)
{
    double seconds = profile_sample_seconds(profile);
    if (seconds > 0)
        return seconds * 1000;
    return timeline_exists(&profile->timeline) ? profile->timeline.clocks.items[0].period / MILLISECOND : 1;
}

static void add_fact(json_t *facts, const char *label, const char *text)
{
    if (*text)
        json_array_append_new(facts,
                              json_pack("{ss ss ss}", "label", label, "format", "string", "value", text));
}

/* For the viewer's panel of profile information. */
static json_t *describe_run(const Query *query)
{
    const Profile *profile = query->profile;
    json_t *facts = json_array();
    char *summary = export_summary(query);
    add_fact(facts, "Samples", summary);
    add_fact(facts, "Command", profile_string(profile, profile->run.command));
    VECTOR_FOR_EACH (note, &profile->notes)
        add_fact(facts, note_is_warning(note) ? "Warning" : "Note", profile_string(profile, note->text));
    free(summary);
    return json_pack("[{ss so}]", "label", "pmp " PMP_VERSION, "entries", facts);
}

static bool has_python(const Query *query)
{
    VECTOR_FOR_EACH (path, &query->paths)
        for (uint32_t i = 0; i < path->depth; i++)
            if (query->items.items[path->items[i]].language == LANGUAGE_PYTHON)
                return true;
    return false;
}

static void write_meta(const Writer *writer, FILE *out)
{
    const Profile *profile = writer->query->profile;
    char *title = export_title(profile);
    /* Perfetto tells the format by these first bytes. */
    fprintf(out, "{\"meta\":{\"preprocessedProfileVersion\":%d,\"version\":%d", PROCESSED_VERSION,
            GECKO_VERSION);
    json_stream_put(out, ",\"product\":", json_string(title));
    json_stream_put(out, ",\"interval\":", json_real(interval_of(profile)));
    json_stream_put(out, ",\n\"startTime\":", json_integer(profile->run.start_time / MILLISECOND));
    json_stream_put(out, ",\"profilingStartTime\":", milliseconds(writer->plan.extent.start));
    json_stream_put(out, ",\"profilingEndTime\":", milliseconds(writer->plan.extent.end));
    fputs(",\n\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"\\u00b5s\"},\n"
          "\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,\n"
          "\"sourceCodeIsNotOnSearchfox\":true,\"keepProfileThreadOrder\":true",
          out);
    json_stream_put(out, ",\"usesOnlyOneStackType\":", json_boolean(!has_python(writer->query)));
    if (writer->tracks.shown.count) {
        json_stream_put(out, ",\n\"initialVisibleThreads\":",
                        viewer_tracks_foremost(&writer->tracks, MOST_VISIBLE_TRACKS));
        json_stream_put(out, ",\"initialSelectedThreads\":", viewer_tracks_foremost(&writer->tracks, 1));
    }
    json_stream_put(out, ",\n\"categories\":", categories_describe());
    json_stream_put(out, ",\n\"markerSchema\":", markers_describe_kinds());
    json_stream_put(out, ",\n\"extra\":", describe_run(writer->query));
    fputc('}', out);
    free(title);
}

static void write_samples(const RowPlan *plan, const TrackRows *made, ThreadTables *tables, FILE *out)
{
    const SampleRow *rows = made->rows.items;
    size_t count = made->rows.count;
    fprintf(out, ",\n\"samples\":{\"length\":%zu,\"weightType\":\"samples\",\n\"stack\":[", count);
    for (size_t i = 0; i < count; i++) {
        SampleId sample = rows[i].sample;
        if (sample == NO_ID)
            json_stream_word(out, i, "null");
        else
            json_stream_number(out, i,
                               thread_tables_path(tables, query_path_of(plan->query, sample),
                                                  plan->samples[sample].category));
    }
    fputs("],\n\"time\":[", out); /* Perfetto does not read the shorter `timeDeltas` */
    for (size_t i = 0; i < count; i++)
        json_stream_thousandths(out, i, rows[i].time);
    fputs("],\n\"weight\":[", out);
    for (size_t i = 0; i < count; i++)
        json_stream_number(out, i, rows[i].weight);
    fputs("],\n\"threadCPUDelta\":[", out);
    for (size_t i = 0; i < count; i++)
        json_stream_number(out, i, rows[i].cpu);
    fputs("]}", out);
}

static void write_thread(Writer *writer, const ViewerTrack *track, FILE *out)
{
    TrackRows rows = track_rows_make(&writer->plan, track->track);
    ThreadTables tables = {.query = writer->query, .libraries = &writer->libraries};
    json_stream_put(out, "\n{\"name\":", json_string(track->name));
    json_stream_put(out, ",\"processName\":", json_string(track->process_name));
    json_stream_put(out, ",\"isMainThread\":", json_boolean(track->is_main));
    fprintf(out, ",\"pid\":\"%" PRIu32 "\",\"tid\":%" PRIu32, track->pid, track->tid);
    fputs(",\n\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
          "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],\"showMarkersInTimeline\":true",
          out);
    write_samples(&writer->plan, &rows, &tables, out);
    markers_write(writer->query, &writer->plan, track, &rows, &tables, out);
    thread_tables_write(&tables, out);
    fputc('}', out);
    thread_tables_deinit(&tables);
    track_rows_deinit(&rows);
}

/* The viewer refuses a profile without threads. */
static void write_empty_thread(Writer *writer, FILE *out)
{
    char name[] = "[no samples]";
    Track none = {0};
    write_thread(writer, &(ViewerTrack){&none, .is_main = true, .name = name, .process_name = name}, out);
}

bool write_firefox(const Report *report, FILE *out, Error *error)
{
    /* A recording has none before its first tick, and then no samples either. */
    if (!timeline_exists(&report->profile->timeline) && profile_sample_count(report->profile)) {
        error_set(error, "this profile has no timeline, so it cannot be written for the Firefox Profiler");
        return error_advise(error,
                            "Files from other tools and from an older pmp have only totals, and so has "
                            "a merge with one.\nUse --format=speedscope or --format=flamegraph.");
    }
    Writer writer = {.query = export_query(report, false)};
    writer.plan = row_plan_make(writer.query, &report->selection);
    writer.tracks = viewer_tracks_list(writer.query, &writer.plan);
    write_meta(&writer, out);
    fputs(",\n\"threads\":[", out);
    for (size_t i = 0; i < writer.tracks.shown.count; i++) {
        fputs(i ? "," : "", out);
        write_thread(&writer, &writer.tracks.shown.items[i], out);
    }
    if (!writer.tracks.shown.count)
        write_empty_thread(&writer, out);
    fputs("],\n\"libs\":[", out);
    libraries_write(&writer.libraries, out);
    fputs("]}\n", out);
    interner_deinit(&writer.libraries);
    viewer_tracks_deinit(&writer.tracks);
    row_plan_deinit(&writer.plan);
    query_destroy(writer.query);
    return true;
}
