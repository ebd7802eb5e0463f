/* A pprof file in memory, unpacked one top-level field at a time. */
#pragma once

#include "formats/load/input.h"
#include "pprof.pb-c.h"
#include "profile/profile.h"

typedef struct {
    uint32_t offset, size;
    StringId id; /* NO_ID until it is first used */
} PprofString;

typedef struct {
    Input *input;
    Profile *profile;
    Pprof__Profile *header; /* the fields that are not tables */
    VECTOR(PprofString) strings;
    size_t place; /* of the field in hand */
    bool failed;  /* stays set, so a run of look-ups is checked once */
} PprofFile;

/* Reads the rest of the input. Close the file even after a failure. */
bool pprof_file_open(PprofFile *file, Input *input, Profile *profile);
void pprof_file_close(PprofFile *file);

/* Visits each message of the table that pprof.proto calls `name`, until the file has failed. */
void pprof_file_visit(PprofFile *file, const char *name, void (*visit)(void *context, const void *message),
                      void *context);

/* Only the first failure is kept. */
void pprof_file_fail(PprofFile *file, const char *cause, ...) __attribute__((format(printf, 2, 3)));

/* These fail the file on a bad index, and then give the empty string, or false. */
StringId pprof_file_string(PprofFile *file, int64_t index);
const char *pprof_file_text(PprofFile *file, int64_t index);
bool pprof_file_has(PprofFile *file, const char *what, uint64_t index, size_t count);
