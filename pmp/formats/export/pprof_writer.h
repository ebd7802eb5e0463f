/* The parts of saving a profile: its stacks, its timeline, and everything else. */
#pragma once

#include "base/hash.h"
#include "formats/export/pprof_sink.h"
#include "profile/namesakes.h"
#include "profile/profile.h"
#include "query/selection.h"

/* Each thing is written when it is first used. The arrays hold its number in the file plus 1, or 0. */
typedef struct {
    PprofSink sink;
    const Profile *profile;
    const Selection *selection; /* of the frames that other tools see */
    uint32_t *strings, *symbols, *frames;
    uint32_t symbol_count, frame_count;

    Map mappings, functions;  /* to pprof's ids */
    uint32_t *lone_locations; /* by FrameId: the id of the location that holds only it */
    Interner runs;            /* the frames of each location; its id is 1 more than theirs */
    VECTOR(FrameId) run;
    VECTOR(uint64_t) stack; /* location ids, leaf first */
    Namesakes namesakes;
} PprofWriter;

int64_t pprof_write_string(PprofWriter *writer, StringId id);
uint64_t pprof_write_symbol(PprofWriter *writer, FunctionId id);
uint64_t pprof_write_mapping(PprofWriter *writer, StringId path);

/* Appends its locations to `writer->stack`. With `for_others` they lack pmp's own field, so that every pmp
 * passes over them. */
void pprof_write_stack(PprofWriter *writer, StackId id, bool for_others);

/* Takes the numbers in the file, by ThreadId and SampleId. */
void pprof_write_timeline(PprofWriter *writer, const uint64_t *threads, const uint32_t *samples);
