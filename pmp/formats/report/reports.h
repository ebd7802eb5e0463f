/* The text reports, for the table in format.c. */
#pragma once

#include "formats/common/report.h"

bool write_stacks(const Report *report, FILE *out, Error *error);
bool write_dump(const Report *report, FILE *out, Error *error);
bool write_why(const Report *report, FILE *out, Error *error);
bool write_stalls(const Report *report, FILE *out, Error *error);
bool write_functions(const Report *report, FILE *out, Error *error);
bool write_callers(const Report *report, FILE *out, Error *error);
bool write_tree(const Report *report, FILE *out, Error *error);
bool write_lines(const Report *report, FILE *out, Error *error);
bool write_imports(const Report *report, FILE *out, Error *error);
bool write_threads(const Report *report, FILE *out, Error *error);
bool write_gil(const Report *report, FILE *out, Error *error);
bool write_calls(const Report *report, FILE *out, Error *error);

/* For --interval: one line on the GIL since the last call. */
void write_gil_load(const Report *report, ReportProgress *progress, FILE *out);
