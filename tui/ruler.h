/* The two lines above the lanes: the times, and a rule with the range, the stalls and the cursor. */
#pragma once

#include "tui/draw.h"
#include "tui/time_axis.h"

/* A set of these for each column. */
enum { RULER_RANGE = 1, RULER_STALL = 2, RULER_COARSE = 4 };

void ruler_mark(const TimeAxis *axis, TimeSpan time, uint8_t mark, uint8_t *marks);
void ruler_draw_times(const TimeAxis *axis, Pen pen);
void ruler_draw_rule(const TimeAxis *axis, const uint8_t *marks, Pen pen);
