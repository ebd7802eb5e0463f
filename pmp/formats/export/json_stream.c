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

void json_stream_word(FILE *out, size_t index, const char *word)
{
    if (index)
        fputc_unlocked(',', out);
    fputs_unlocked(word, out);
}

void json_stream_number(FILE *out, size_t index, uint64_t number)
{
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    json_stream_word(out, index, first);
}

void json_stream_thousandths(FILE *out, size_t index, int64_t thousandths)
{
    uint64_t size = thousandths < 0 ? -(uint64_t)thousandths : (uint64_t)thousandths;
    json_stream_word(out, index, thousandths < 0 ? "-" : "");
    json_stream_number(out, 0, size / 1000);
    if (size % 1000)
        fputc_unlocked('.', out);
    for (uint64_t rest = size % 1000; rest; rest = rest % 100 * 10)
        fputc_unlocked('0' + (int)(rest / 100), out);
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
