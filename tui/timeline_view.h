/* The state of Timeline, which view_timeline.c updates and draws, and timeline_input.c changes. */
#pragma once

#include "tui/lane_cache.h"
#include "tui/moment_pane.h"

typedef struct {
    LaneTable table;
    LaneCache cache;
    List list;
    TimeAxis axis;
    MomentPane pane;
    VECTOR(TimeSpan) coarse;
    uint64_t generation; /* of the query, when the table was filled */
    bool exists;         /* the profile has a timeline */
    bool was_placed;     /* the cursor has had its first place */
    int widest_name;
    bool has_folds;

    bool is_marking; /* a range, from `anchor` to the cursor */
    int64_t anchor;
    bool is_pressed, pressed_again; /* the mouse's button, at `anchor`; and where the cursor was already */
    int32_t stall_tid;              /* of the stall last gone to: several can start at once */

    Rect lanes; /* where the ruler and the cells were last drawn */
} TimelineView;

static inline const LaneRow *timeline_selected(const TimelineView *view)
{
    const ListRow *row = list_selected(&view->list);
    return row ? &view->table.rows.items[row->index] : NULL;
}

/* In view_timeline.c: after a row was opened or closed. */
void timeline_list_rows(TimelineView *view);

/* In timeline_input.c, for the View. */
bool timeline_act(void *state, Explorer *explorer, Action action);
Click timeline_click(void *state, Explorer *explorer, int y, int x);
void timeline_drag(void *state, Explorer *explorer, int x, bool released);
