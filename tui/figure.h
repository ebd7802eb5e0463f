/* Numbers as the screen shows them. */
#pragma once

#include "profile/timeline.h"
#include "query/share.h"

typedef struct {
    char text[48];
} Figure;

enum { SHARE_WIDTH = 6, THREADS_WIDTH = 4 };

Figure figure_count(uint64_t count);                /* "12,345" */
Figure figure_of(uint64_t count, const char *noun); /* "1 tick", "1,200 ticks" */
Figure figure_share(uint64_t part, uint64_t whole); /* "12.3%"; 0 or 100 only when exactly so */
Figure figure_threads(double threads);              /* "0.25", "7.0", "120" */
Figure figure_change(Change change);         /* "+12.3", in points; after a "~" if that is within noise */
Figure figure_duration(int64_t nanoseconds); /* "12.3 s", "4m05s", "1h02m" */
Figure figure_length(int64_t nanoseconds);   /* "2.5 ms", "350 ms", "2.25 s", "4m05s" */

/* A time from the profile's start, with the digits to tell it from one `precision` later: "12 s", "4m05.25s".
 */
Figure figure_moment(int64_t time, int64_t precision);

typedef struct {
    char text[3 * sizeof(Figure) + 8];
} RangeText;

RangeText figure_range(TimeSpan time); /* "1.20 s to 1.55 s (350 ms)" */

static inline double fraction_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}
