/* The text reports, for the table in format.c. */
#pragma once

#include "formats/format.h"
#include "query/threads.h"

bool write_stacks(const Report *report, FILE *out, Error *error);
bool write_dump(const Report *report, FILE *out, Error *error);
bool write_functions(const Report *report, FILE *out, Error *error);
bool write_callers(const Report *report, FILE *out, Error *error);
bool write_tree(const Report *report, FILE *out, Error *error);
bool write_lines(const Report *report, FILE *out, Error *error);
bool write_threads(const Report *report, FILE *out, Error *error);
bool write_gil(const Report *report, FILE *out, Error *error);
bool write_calls(const Report *report, FILE *out, Error *error);

enum { GIL_AVERAGES = 3 };

struct ReportProgress {
    GilSummary gil; /* at the last report */
    int64_t duration;
    double held[GIL_AVERAGES], weight[GIL_AVERAGES]; /* decaying sums; an average is their ratio */
};

/* One line on the time since the last. */
void write_gil_load(const Report *report, ReportProgress *progress, FILE *out);
