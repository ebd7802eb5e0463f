#include "formats/export/json_stream.h"

void json_stream_put(FILE *out, const char *before, json_t *value)
{
    fputs(before, out);
    json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}

void json_stream_element(FILE *out, size_t index, json_t *value)
{
    json_stream_put(out, index ? ",\n" : "\n", value);
}

json_t *json_of_path(const Path *path, const ItemList *items)
{
    json_t *frames = json_array();
    for (uint32_t i = path->depth; i--;)
        json_array_append_new(frames, json_integer(items->positions[path->items[i]]));
    return frames;
}

json_t *json_known_string(const char *text)
{
    return *text ? json_string(text) : json_null();
}

json_t *json_known_integer(int64_t number)
{
    return number ? json_integer(number) : json_null();
}
