/* A pprof file on its way out: fields are packed and gzipped as they come, and the strings go last. */
#pragma once

#include <stdio.h>
#include <zlib.h>

#include "base/error.h"
#include "base/interner.h"
#include "pprof.pb-c.h"

typedef struct {
    FILE *out;
    z_stream stream;
    VECTOR(uint8_t) pending;
    Interner strings;
} PprofSink;

bool pprof_sink_open(PprofSink *sink, FILE *out, Error *error);
void pprof_sink_close(PprofSink *sink);

/* Appends the fields that `part` sets. */
void pprof_sink_put(PprofSink *sink, const Pprof__Profile *part);

/* Appends one entry to a table of the Profile message. */
#define PPROF_SINK_ADD(sink, table, entry)                                                                   \
    pprof_sink_put(sink, &(Pprof__Profile){.base = PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor),     \
                                           .n_##table = 1,                                                   \
                                           .table = &(__typeof__(entry)){entry}})

/* The index of `text` in the string table. */
int64_t pprof_sink_string(PprofSink *sink, const char *text);
