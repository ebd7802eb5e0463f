#include "formats/load/input.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* Real profiles shrink up to some 100 times; a gzip bomb up to 1,000. The more a file has given, the less it
 * may have shrunk, so that a small one never costs much time or memory. */
static const struct {
    size_t past, ratio;
} ratio_limits[] = {{64 * MEBIBYTE, 200}, {256 * MEBIBYTE, 20}};

Input *input_create(FILE *file, const char *name, Error *error)
{
    Input *input = xcalloc(1, sizeof *input);
    input->file = file;
    input->name = name;
    input->error = error;
    return input;
}

void input_destroy(Input *input)
{
    if (input->gzipped)
        inflateEnd(&input->stream);
    VECTOR_FREE(&input->buffer);
    free(input);
}

bool input_fail(const Input *input, const char *unit, size_t place, const char *cause, ...)
{
    char text[512], where[64] = "";
    va_list arguments;
    va_start(arguments, cause);
    vsnprintf(text, sizeof text, cause, arguments);
    va_end(arguments);
    if (unit)
        snprintf(where, sizeof where, "%s %zu: ", unit, place);
    error_set(input->error, "cannot load %s: %s%s", input->name, where, text);
    char *printable = text_printable(input->error->message); /* the cause may quote the file */
    error_set(input->error, "%s", printable);
    free(printable);
    return false;
}

static bool read_chunk(Input *input)
{
    input->stream.next_in = input->chunk;
    input->stream.avail_in = (uInt)fread(input->chunk, 1, sizeof input->chunk, input->file);
    if (ferror(input->file))
        return input_fail(input, NULL, 0, "%s", strerror(errno));
    input->file_size += input->stream.avail_in;
    if (input->file_size > INPUT_MAX_BYTES)
        return input_fail(input, NULL, 0, "it is larger than the limit of 2 GiB");
    return true;
}

static bool start(Input *input)
{
    enum { GZIP_ONLY = 16 };
    input->started = true;
    if (!read_chunk(input))
        return false;
    input->gzipped = input->stream.avail_in >= 2 && input->chunk[0] == 0x1f && input->chunk[1] == 0x8b;
    if (input->gzipped && inflateInit2(&input->stream, MAX_WBITS + GZIP_ONLY) != Z_OK)
        return input_fail(input, NULL, 0, "zlib cannot start");
    return true;
}

/* `cat a.gz b.gz` is a valid gzip file of two members. */
static bool unzip(Input *input, char *to, size_t *size)
{
    z_stream *stream = &input->stream;
    stream->next_out = (Bytef *)to;
    stream->avail_out = sizeof input->chunk;
    int status = inflate(stream, Z_NO_FLUSH);
    *size = sizeof input->chunk - stream->avail_out;
    size_t place = input->file_size - stream->avail_in, total = input->total + *size;
    if (status == Z_BUF_ERROR)
        return input_fail(input, "byte", place, "the gzip data is cut short");
    if (status != Z_OK && status != Z_STREAM_END)
        return input_fail(input, "byte", place, "the gzip data is damaged (%s)",
                          stream->msg ? stream->msg : zError(status));
    if (total > INPUT_MAX_BYTES)
        return input_fail(input, "byte", place, "it unzips to more than the limit of 2 GiB");
    for (size_t i = 0; i < COUNT_OF(ratio_limits); i++) {
        if (total <= ratio_limits[i].past || total / ratio_limits[i].ratio <= place)
            continue;
        input_fail(input, "byte", place, "it unzips to more than %zu times its size, as a gzip bomb does",
                   ratio_limits[i].ratio);
        return error_advise(input->error, "If you trust the file, unzip it first.");
    }
    input->between_members = status == Z_STREAM_END;
    if (input->between_members)
        inflateReset(stream);
    return true;
}

static bool produce(Input *input)
{
    z_stream *stream = &input->stream;
    if (!stream->avail_in && !read_chunk(input))
        return false;
    if (!stream->avail_in && (!input->gzipped || input->between_members)) {
        input->ended = true;
        return true;
    }
    VECTOR_RESERVE(&input->buffer, input->buffer.count + sizeof input->chunk);
    char *to = input->buffer.items + input->buffer.count;
    size_t size = stream->avail_in;
    if (!input->gzipped) {
        memcpy(to, input->chunk, size);
        stream->avail_in = 0;
    } else if (!unzip(input, to, &size)) {
        return false;
    }
    input->buffer.count += size;
    input->total += size;
    return true;
}

bool input_fill(Input *input, size_t wanted)
{
    if (input->size >= wanted || input->ended)
        return true;
    if (input->size)
        memmove(input->buffer.items, input->bytes, input->size);
    input->buffer.count = input->size;
    bool good = input->started || start(input);
    while (good && !input->ended && input->buffer.count < wanted)
        good = produce(input);
    input->bytes = input->buffer.items;
    input->size = input->buffer.count;
    return good;
}

void input_consume(Input *input, size_t size)
{
    input->bytes += size;
    input->size -= size;
}
