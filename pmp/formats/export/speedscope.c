/* speedscope's file format: one sampled profile, with each distinct stack once and weighted. */
#include "base/version.h"
#include "formats/export/exports.h"
#include "formats/export/json_stream.h"

static json_t *describe_frame(const Item *item)
{
    json_t *frame = json_pack("{ss}", "name", item->label);
    const char *file = item->line ? item->file : item->function_file;
    uint32_t line = item->line ? item->line : item->first_line;
    if (*file || *item->module)
        json_object_set_new(frame, "file", json_string(*file ? file : item->module));
    if (*file && line)
        json_object_set_new(frame, "line", json_integer(line));
    return frame;
}

static void write_profile(const Query *query, const ItemList *items, const char *title, FILE *out)
{
    double seconds = profile_sample_seconds(query->profile), weight = seconds > 0 ? seconds : 1;
    PathList paths = export_paths_by_name(query);
    json_stream_put(out, "{\"type\":\"sampled\",\"name\":", json_string(title));
    json_stream_put(out, ",\"unit\":", json_string(seconds > 0 ? "seconds" : "none"));
    json_stream_put(out, ",\"startValue\":0,\"endValue\":", json_real((double)query->total.count * weight));
    fputs(",\n\"samples\":[", out);
    for (size_t i = 0; i < paths.count; i++)
        json_stream_element(out, i, json_of_path(paths.items[i], items));
    fputs("],\n\"weights\":[", out);
    for (size_t i = 0; i < paths.count; i++)
        json_stream_put(out, i ? "," : "", json_real((double)paths.items[i]->tally.count * weight));
    fputs("]}", out);
    VECTOR_FREE(&paths);
}

bool write_speedscope(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Query *query = export_query(report, false);
    ItemList items = export_items(query);
    char *title = export_title(report->profile);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\"", out);
    json_stream_put(out, ",\"exporter\":\"pmp@" PMP_VERSION "\",\"name\":", json_string(title));
    fputs(",\n\"shared\":{\"frames\":[", out);
    for (size_t i = 0; i < items.ids.count; i++)
        json_stream_element(out, i, describe_frame(&query->items.items[items.ids.items[i]]));
    fputs("]},\n\"profiles\":[", out);
    write_profile(query, &items, title, out);
    fputs("]}\n", out);
    free(title);
    item_list_deinit(&items);
    query_destroy(query);
    return true;
}
