#include "formats/export/pprof_sink.h"

#include <string.h>

enum { CHUNK_SIZE = 1 << 16, GZIP_WRAPPER = 16, MEMORY_LEVEL = 8 };

bool pprof_sink_open(PprofSink *sink, FILE *out, Error *error)
{
    *sink = (PprofSink){.out = out};
    /* The fastest level, since a recording is saved again every few seconds. */
    int status = deflateInit2(&sink->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    if (status != Z_OK)
        return error_set(error, "cannot compress the profile: %s", zError(status));
    pprof_sink_string(sink, "");
    return true;
}

static void compress_pending(PprofSink *sink, int flush)
{
    uint8_t chunk[CHUNK_SIZE];
    sink->stream.next_in = sink->pending.items;
    sink->stream.avail_in = (uInt)sink->pending.count;
    do {
        sink->stream.next_out = chunk;
        sink->stream.avail_out = sizeof chunk;
        deflate(&sink->stream, flush);
        fwrite(chunk, 1, sizeof chunk - sink->stream.avail_out, sink->out);
    } while (!sink->stream.avail_out);
    sink->pending.count = 0;
}

void pprof_sink_put(PprofSink *sink, const Pprof__Profile *part)
{
    size_t size = pprof__profile__get_packed_size(part);
    VECTOR_RESERVE(&sink->pending, sink->pending.count + size + 1);
    sink->pending.count += pprof__profile__pack(part, sink->pending.items + sink->pending.count);
    if (sink->pending.count >= CHUNK_SIZE)
        compress_pending(sink, Z_NO_FLUSH);
}

int64_t pprof_sink_string(PprofSink *sink, const char *text)
{
    return interner_add(&sink->strings, text, strlen(text));
}

void pprof_sink_close(PprofSink *sink)
{
    VECTOR_FOR_EACH (string, &sink->strings.entries) {
        Pprof__Profile part = PPROF__PROFILE__INIT;
        part.n_string_table = 1;
        part.string_table = &(ProtobufCBinaryData){string->size, (uint8_t *)string->bytes};
        pprof_sink_put(sink, &part);
    }
    compress_pending(sink, Z_FINISH);
    deflateEnd(&sink->stream);
    VECTOR_FREE(&sink->pending);
    interner_deinit(&sink->strings);
}
