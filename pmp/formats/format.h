/* Every report and file format, behind one table. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "profile/selection.h"
#include "query/source.h"

typedef struct {
    const Profile *profile;
    const Profile *baseline; /* to compare with, or NULL */
    Selection selection;
    size_t top; /* rows in a report; 0 is all */
    SourceSearch sources;
} Report;

/* What a report that is repeated during sampling remembers from one time to the next. */
typedef struct ReportProgress ReportProgress;

typedef struct {
    const char *name, *summary;
    bool for_programs; /* never cut by `top`, and one whole document a file */
    bool binary;
    bool shows_lines; /* even without `selection.lines` */
    bool compares;    /* takes a `baseline` */
    /* The caller checks the stream for write errors. */
    bool (*write)(const Report *report, FILE *out, Error *error);
} Format;

/* NULL past the last, for an unknown name, or for a file name that implies none. */
const Format *format_at(size_t index);
const Format *format_named(const char *name);
const Format *format_for_path(const char *path);

ReportProgress *report_progress_create(void);
void report_progress_destroy(ReportProgress *progress);

/* The report while sampling goes on: for most formats, all so far. */
bool format_write_interim(const Format *format, const Report *report, ReportProgress *progress, FILE *out,
                          Error *error);
