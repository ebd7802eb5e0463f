/* Which part of the time is on the screen, and where the cursor is. All zeros shows the whole. */
#pragma once

#include "query/lanes.h"

typedef struct {
    TimeSpan extent;
    int64_t finest;  /* the shortest step that is worth zooming to */
    bool grows;      /* so the step changes seldom, and leaves room on the right */
    bool follows;    /* the cursor stays at the end */
    int64_t zoom;    /* the step that the user chose; 0 fits the whole */
    int64_t cursor;  /* a time */
    Columns columns; /* on the screen */
} TimeAxis;

/* After a change of the extent, or of the number of columns. */
void axis_settle(TimeAxis *axis);

/* Counted from the left of the screen, which it may lie outside of. */
int64_t axis_column_of(const TimeAxis *axis, int64_t time);

/* The columns on the screen that some time reaches into: `*from` to before `*to`. */
void axis_columns_in(const TimeAxis *axis, TimeSpan time, int *from, int *to);

/* The whole columns from one time to another, which may be earlier. */
TimeSpan axis_span(const TimeAxis *axis, int64_t one, int64_t other);

/* Each keeps the cursor on the screen. Going to the end of a timeline that grows follows it. */
void axis_go_to(TimeAxis *axis, int64_t time);
void axis_go_to_column(TimeAxis *axis, int64_t column);
void axis_pan(TimeAxis *axis, int columns);
void axis_show(TimeAxis *axis, TimeSpan time);

/* Around the cursor. False if it can go no further. */
bool axis_zoom(TimeAxis *axis, bool in);
