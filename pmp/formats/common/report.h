/* What every report and export is given to write. */
#pragma once

#include <stdio.h>

#include "query/source.h"
#include "query/threads.h"

typedef struct {
    const Profile *profile;
    const Profile *baseline; /* to compare with, or NULL */
    Selection selection;
    bool is_excerpt; /* `profile` is just the range that was asked for */
    size_t top;      /* rows in a report; 0 is all */
    bool group;      /* in the dump, threads with one stack come once */
    size_t columns;  /* of the terminal that it goes to; 0 for a pipe or a file */
    SourceSearch sources;
} Report;

/* Gives the report just its selection's range, as an excerpt for the caller to destroy. A mere selection
 * would leave it the whole run's ticks, GIL figures and calls. Without a range it does nothing. */
bool report_narrow(Report *report, Profile **excerpt, Error *error);

enum { GIL_AVERAGES = 3 };

/* What a report that is repeated during sampling remembers from one time to the next. Starts as zeros. */
typedef struct {
    GilSummary gil; /* at the last report */
    int64_t duration;
    double held[GIL_AVERAGES], weight[GIL_AVERAGES]; /* decaying sums; an average is their ratio */
} ReportProgress;
