/* What a lane's threads do under the cursor, copied out of the profile. All zeros is an empty pane. */
#pragma once

#include "tui/lane_look.h"
#include "tui/time_axis.h"

typedef struct {
    char title[2 * LABEL_SIZE], stall[4 * LABEL_SIZE], doing[6 * LABEL_SIZE];
    ItemIds stack;
} MomentPane;

/* The lane's stall under the cursor, or NULL. */
const LaneStall *moment_find_stall(const LaneTable *table, const LaneRow *row, const TimeAxis *axis);

/* Reads the profile, as lanes_inspect does. */
void moment_pane_read(MomentPane *pane, Query *query, Shades *shades, const LaneTable *table,
                      const LaneRow *row, const TimeAxis *axis);

/* `remark` goes at the end of the heading. */
void moment_pane_draw(const MomentPane *pane, const Query *query, Rect area, const char *remark);
