/* Every report and file format, behind one table. */
#pragma once

#include "formats/common/report.h"

typedef struct {
    const char *name, *summary;
    bool for_programs; /* never cut by `top`, and one whole document a file */
    bool binary;
    bool shows_lines; /* even without `selection.lines` */
    bool compares;    /* takes a `baseline` */
    /* The caller checks the stream for write errors. */
    bool (*write)(const Report *report, FILE *out, Error *error);
    /* What it writes in place of that while sampling goes on, or NULL. */
    void (*write_interim)(const Report *report, ReportProgress *progress, FILE *out);
} Format;

/* NULL past the last, for an unknown name, or for a file name that implies none. */
const Format *format_at(size_t index);
const Format *format_named(const char *name);
const Format *format_for_path(const char *path);

/* The report while sampling goes on: for most formats, all so far. */
bool format_write_interim(const Format *format, const Report *report, ReportProgress *progress, FILE *out,
                          Error *error);
