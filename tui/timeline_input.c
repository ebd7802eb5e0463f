/* What keys and the mouse do in Timeline. */
#include "tui/timeline_view.h"

static void choose_range(TimelineView *view, Explorer *explorer, TimeSpan time)
{
    /* Less than 0 would count from the end. */
    TimeRange range = {time.start > 0 ? time.start : 0, time.end > 0 ? time.end : 1};
    view->is_marking = false;
    explorer->selection.range = range;
    explorer->query_is_stale = true;
    explorer_tell(explorer, "The other views now show only this range. Esc clears it.");
}

static void mark(TimelineView *view, Explorer *explorer)
{
    if (view->is_marking) {
        choose_range(view, explorer, axis_span(&view->axis, view->anchor, view->axis.cursor));
    } else {
        view->is_marking = true;
        view->anchor = view->axis.cursor;
    }
}

/* On a thread, closes what it is in. */
static void fold(TimelineView *view)
{
    uint32_t index = (uint32_t)list_selected(&view->list)->index;
    if (!view->table.rows.items[index].children.count)
        index = view->table.rows.items[index].parent;
    const LaneRow *row = &view->table.rows.items[index];
    if (row->depth < 0)
        return;
    lane_table_set_open(&view->table, index, !row->is_open);
    list_choose(&view->list, row->key);
    timeline_list_rows(view);
}

static void take(TimelineView *view, Explorer *explorer)
{
    const LaneRow *row = timeline_selected(view);
    const LaneStall *found = moment_find_stall(&view->table, row, &view->axis);
    if (view->is_marking)
        mark(view, explorer);
    else if (found)
        choose_range(view, explorer, found->stall.time);
    else if (row->children.count)
        fold(view);
    else
        choose_range(view, explorer, axis_span(&view->axis, view->axis.cursor, view->axis.cursor));
}

/* Below 0 if the stall comes before the cursor, and 0 if it is the one last gone to. */
static int64_t compare_with_cursor(const TimelineView *view, const Stall *stall)
{
    return stall->time.start != view->axis.cursor ? stall->time.start - view->axis.cursor
                                                  : (int64_t)stall->tid - view->stall_tid;
}

/* Goes round at either end, as a search does. */
static void go_to_stall(TimelineView *view, Explorer *explorer, bool forward)
{
    size_t count = view->table.stalls.count, before = 0;
    if (!count) {
        explorer_tell(explorer, "No stall was found in these threads.");
        return;
    }
    VECTOR_FOR_EACH (other, &view->table.stalls)
        before += compare_with_cursor(view, &other->stall) < forward;
    const LaneStall *found = &view->table.stalls.items[(forward ? before : before + count - 1) % count];
    view->stall_tid = found->stall.tid;
    axis_go_to(&view->axis, found->stall.time.start);
    lane_table_reveal(&view->table, found->row);
    list_choose(&view->list, view->table.rows.items[found->row].key);
    timeline_list_rows(view);
}

static void toggle_restriction(TimelineView *view, Explorer *explorer)
{
    const LaneRow *row = timeline_selected(view);
    ViewPlace place = explorer->place;
    if (row->kind == LANE_GROUP) {
        explorer_tell(explorer, "That is for one thread or process. Space opens this group.");
        return;
    }
    uint64_t thread = row->is_process ? 0 : row->serial, process = row->is_process ? row->serial : 0;
    /* A process that is left alone has no row of its own. */
    bool undo = place.only_thread || (place.only_process && row->thread_count == view->table.shown.count);
    place.only_thread = undo ? 0 : thread;
    place.only_process = undo ? 0 : process;
    lane_look_title(row, explorer->applied.tasks, place.only_label);
    list_select(&view->list, view->list.cursor);
    explorer_go(explorer, &place);
}

static void fit(TimeAxis *axis, const Status *status)
{
    TimeAxis before = *axis;
    if (status->has_range && status->range.end > status->range.start) {
        axis_show(axis, status->range);
        if (axis->zoom != before.zoom || axis->columns.first != before.columns.first)
            return;
        *axis = before;
    }
    axis->zoom = 0;
    axis_settle(axis);
}

static bool move_in_time(TimeAxis *axis, Explorer *explorer, Action action)
{
    switch (action) {
    case ACTION_LEFT:
    case ACTION_RIGHT:
        axis_go_to_column(axis, axis_column_of(axis, axis->cursor) + (action == ACTION_LEFT ? -1 : 1));
        return true;
    case ACTION_EARLIER:
    case ACTION_LATER:
        axis_pan(axis, larger(1, axis->columns.count / 4) * (action == ACTION_EARLIER ? -1 : 1));
        return true;
    case ACTION_EARLIEST:
    case ACTION_LATEST:
        axis_go_to(axis, action == ACTION_EARLIEST ? axis->extent.start : axis->extent.end);
        return true;
    case ACTION_MORE:
    case ACTION_LESS:
        if (!axis_zoom(axis, action == ACTION_MORE))
            explorer_tell(explorer, "%s",
                          action == ACTION_MORE ? "The samples are no finer than this."
                                                : "This is the whole timeline.");
        return true;
    case ACTION_FIT:
        fit(axis, &explorer->status);
        return true;
    default:
        return false;
    }
}

static bool act_on_lanes(TimelineView *view, Explorer *explorer, Action action)
{
    switch (action) {
    case ACTION_ENTER:
        take(view, explorer);
        return true;
    case ACTION_MARK:
        mark(view, explorer);
        return true;
    case ACTION_NEXT_STALL:
    case ACTION_PREVIOUS_STALL:
        go_to_stall(view, explorer, action == ACTION_NEXT_STALL);
        return true;
    case ACTION_FOLD:
        fold(view);
        return true;
    case ACTION_RESTRICT:
        toggle_restriction(view, explorer);
        return true;
    case ACTION_SORT:
        view->table.busiest_first = !view->table.busiest_first;
        explorer->query_is_stale = true;
        return true;
    default:
        return list_act(&view->list, action) || move_in_time(&view->axis, explorer, action);
    }
}

bool timeline_act(void *state, Explorer *explorer, Action action)
{
    TimelineView *view = state;
    if (view->is_marking && (action == ACTION_ESCAPE || action == ACTION_CLEAR)) {
        view->is_marking = view->is_pressed = false;
        return action == ACTION_ESCAPE;
    }
    /* Here the range goes before any restriction does. */
    if (action == ACTION_ESCAPE && explorer->status.has_range && !*explorer->search) {
        explorer->selection.range = (TimeRange){0};
        explorer->query_is_stale = true;
        return true;
    }
    if (!view->lanes.width || !timeline_selected(view) || !act_on_lanes(view, explorer, action))
        return false;
    explorer->rows_are_stale = true;
    return true;
}

/* A second click on a lane acts on its release, since a drag may start there. */
Click timeline_click(void *state, Explorer *explorer, int y, int x)
{
    TimelineView *view = state;
    if (!view->lanes.width)
        return CLICK_MISSED;
    Click click = list_click(&view->list, y, x);
    explorer->rows_are_stale = true;
    view->is_pressed = rect_contains(view->lanes, y, x);
    if (view->is_pressed) {
        int column = x - view->lanes.x;
        view->pressed_again =
            click == CLICK_REPEATED && column == axis_column_of(&view->axis, view->axis.cursor);
        if (!view->pressed_again)
            axis_go_to_column(&view->axis, column);
        view->axis.follows = false;
        if (!view->is_marking)
            view->anchor = view->axis.cursor;
        return CLICK_SELECTED;
    }
    if (click == CLICK_REPEATED && x < view->lanes.x && timeline_selected(view)->children.count)
        fold(view);
    return click == CLICK_MISSED ? CLICK_MISSED : CLICK_SELECTED;
}

void timeline_drag(void *state, Explorer *explorer, int x, bool released)
{
    TimelineView *view = state;
    TimeAxis *axis = &view->axis;
    if (!view->is_pressed || !view->lanes.width)
        return;
    /* Past either end, the lanes scroll by a column for each movement. */
    int column = larger(-1, smaller(x - view->lanes.x, view->lanes.width));
    if (column != axis_column_of(axis, axis->cursor)) {
        axis_go_to_column(axis, column);
        axis->follows = false;
        view->is_marking |= axis_column_of(axis, axis->cursor) != axis_column_of(axis, view->anchor);
    }
    explorer->rows_are_stale = true;
    view->is_pressed = !released;
    if (released && (view->is_marking || view->pressed_again))
        take(view, explorer);
}
