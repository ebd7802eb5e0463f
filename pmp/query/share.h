/* Shares of samples, and how far sampling lets them be trusted. */
#pragma once

#include "query/query.h"

/* 0 of nothing is 0. */
static inline double share_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Half the width of the share's 95% confidence interval, in percentage points. */
double share_margin(uint64_t part, uint64_t whole);

typedef struct {
    double before, after; /* percent of the baseline's selected samples, and of the profile's */
    bool within_noise;    /* two runs of the same program would often differ by as much */
} Change;

Change share_compare(uint64_t part, uint64_t whole, uint64_t baseline_part, uint64_t baseline_whole);

static inline Change share_change(const Query *query, uint64_t count, uint64_t baseline)
{
    return share_compare(count, query->total.count, baseline, query->total.baseline);
}
