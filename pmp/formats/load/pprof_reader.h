/* What reading pmp's own pprof files has in common with reading other tools'. */
#pragma once

#include "base/clock.h"
#include "base/hash.h"
#include "formats/load/pprof_file.h"

#define PPROF_MIN_FREQUENCY 1e-4
#define PPROF_MAX_FREQUENCY 1e6

typedef struct {
    StringId process, thread, wait, object;
    int32_t pid, tid;
    ThreadState state;
    GilRole gil;
    CpuUse cpu;
} SampleLabels;

typedef struct {
    PprofFile file;
    Map locations;                   /* id to start << 32 | count, in `location_frames` */
    VECTOR(uint64_t) numbered;       /* the same, by id - 1, for as long as ids come in order */
    VECTOR(FrameId) location_frames; /* leaf first */
    VECTOR(FrameId) stack;
    Map dropped;              /* a set of FunctionId; see pprof_dropping.h */
    uint64_t samples, frames; /* so far */
} PprofReader;

/* Gives a location the frames from `start` to the end of `location_frames`. */
void pprof_define_location(PprofReader *reader, uint64_t id, size_t start);

/* These may fail the file. */
SampleLabels pprof_sample_labels(PprofReader *reader, const Pprof__Sample *sample);
uint64_t pprof_sample_value(PprofReader *reader, const Pprof__Sample *sample, size_t index);
StackId pprof_add_stack(PprofReader *reader, const uint64_t *locations, size_t count);
void pprof_add_sample(PprofReader *reader, const Pprof__Sample *sample, SampleKey key, uint64_t count);
