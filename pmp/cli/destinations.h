/* Which report goes where, and writing them all. */
#pragma once

#include "cli/options.h"
#include "formats/output.h"

typedef struct {
    const char *pattern; /* as given, with its % codes; NULL for standard output */
    char *path;
    const Format *format;
    Output *output;
    ReportProgress progress;
    bool takes_pieces; /* of --trigger or --rotate, which pieces.h writes; it has no `output` */
    bool closed;       /* its reader has gone */
    bool failed;       /* its last write did */
} Destination;

typedef struct {
    VECTOR(Destination) all;
    pid_t pid;     /* for %p */
    Report report; /* of a recording, `profile` is set for each write */
} Destinations;

typedef enum {
    WRITE_CHECKPOINT, /* saved profiles, so that a kill loses little */
    WRITE_INTERIM,    /* for --interval */
    WRITE_FILES,      /* the final reports, apart from standard output's */
    WRITE_STANDARD_OUTPUT,
} WriteOccasion;

/* False for a wrong command line. `with_view` adds the report that the view leaves behind. */
bool destinations_plan(Destinations *destinations, const Options *options, bool with_view, Error *error);
void destinations_deinit(Destinations *destinations);

/* Checks that all can be written, with `pid` for %p. Call it again if that turns out to be another. */
bool destinations_open(Destinations *destinations, pid_t pid, Error *error);

/* Errors are printed here, and spoil no other destination. `recorder` is NULL for a saved profile. */
void destinations_write(Destinations *destinations, WriteOccasion occasion, Recorder *recorder);

/* Whether a filter is set and every output is an export, which cannot say that no sample passed it. */
bool destinations_filter_only_exports(const Destinations *destinations);

bool destinations_show_lines(const Destinations *destinations);
bool destinations_all_closed(const Destinations *destinations);
bool destinations_failed(const Destinations *destinations);
