/* What each thread did when: a lane for each, under a time axis. */
#include <math.h>

#include "base/alloc.h"
#include "tui/figure.h"
#include "tui/ruler.h"
#include "tui/timeline_view.h"
#include "tui/views.h"

enum { LEAST_NAME_WIDTH = 12, RULER_HEIGHT = 2 };

void timeline_list_rows(TimelineView *view)
{
    list_clear(&view->list);
    VECTOR_FOR_EACH (index, &view->table.shown)
        list_add(&view->list, view->table.rows.items[*index].key, *index);
    list_settle(&view->list);
}

static void read_clocks(TimelineView *view, const Timeline *timeline)
{
    TimeAxis *axis = &view->axis;
    TimeSpan extent = timeline_extent(timeline);
    if (extent.end < axis->extent.end) /* a reset */
        view->was_placed = view->is_marking = view->is_pressed = false;
    axis->extent = extent;
    axis->finest = SECOND;
    view->coarse.count = 0;
    VECTOR_FOR_EACH (clock, &timeline->clocks) {
        axis->finest = llround(fmax(MICROSECOND, fmin((double)axis->finest, clock->period)));
        if (clock->buckets)
            VECTOR_PUSH(&view->coarse, lanes_coarse_time(clock));
    }
}

static void read_query(TimelineView *view, Explorer *explorer)
{
    view->generation = explorer->generation;
    view->exists = timeline_exists(&explorer->query->profile->timeline);
    if (!view->exists)
        return;
    read_clocks(view, &explorer->query->profile->timeline);
    lane_cache_prepare(&view->cache, explorer->query);
    lane_table_fill(&view->table, explorer->query, explorer->search);
    timeline_list_rows(view);
    /* Of all rows, so that opening one does not move the lanes. */
    view->has_folds = false;
    view->widest_name = LEAST_NAME_WIDTH;
    VECTOR_FOR_EACH (row, &view->table.rows)
        view->has_folds |= row->depth > 0;
    VECTOR_FOR_EACH (row, &view->table.rows)
        view->widest_name = larger(view->widest_name, lane_look_name_width(row, view->has_folds));
}

static void place_cursor(TimelineView *view, const Status *status)
{
    TimeAxis *axis = &view->axis;
    axis->grows = status_is_recording(status);
    if (!view->was_placed) {
        axis->follows = status->live;
        axis->cursor = status->has_range ? status->range.start : axis->extent.start;
        axis->zoom = 0;
    }
    view->was_placed = true;
    axis_settle(axis);
}

/* Paints the lanes that the last drawing had on the screen. Drawing asks again if it needs others. */
static void update(void *state, Explorer *explorer)
{
    TimelineView *view = state;
    const List *list = &view->list;
    if (view->generation != explorer->generation)
        read_query(view, explorer);
    if (!view->exists || !list->rows.count || !view->axis.columns.count)
        return;
    place_cursor(view, &explorer->status);
    size_t end = list->top + (size_t)list->area.height;
    for (size_t i = list->top; i < list->rows.count && i < end && !explorer_is_late(explorer); i++)
        lane_cache_paint(&view->cache, explorer->query, &view->table.rows.items[list->rows.items[i].index],
                         view->axis.columns);
    moment_pane_read(&view->pane, explorer->query, &view->cache.shades, &view->table, timeline_selected(view),
                     &view->axis);
}

typedef struct {
    const TimelineView *view;
    const Explorer *explorer;
    int name_width;
    bool fades;
    uint8_t *marks, *lane_marks; /* of the ruler; and of the lane in hand */
    unsigned shades;             /* a bit for each that was drawn */
} Drawing;

static void draw_row(void *context, Pen *pen, size_t index)
{
    Drawing *drawing = context;
    const TimelineView *view = drawing->view;
    const TimeAxis *axis = &view->axis;
    const LaneRow *row = &view->table.rows.items[index];
    int cursor = pen->selected ? (int)axis_column_of(axis, axis->cursor) : -1;
    pen->highlight = drawing->explorer->search;
    lane_look_draw_name(pen, row, view->has_folds, drawing->name_width);
    pen->highlight = NULL;
    pen->selected = false;
    pen_take(pen, 1);
    const uint8_t *cells = lane_cache_cells(&view->cache, row, axis->columns);
    if (!cells)
        return;
    for (int column = 0; column < axis->columns.count; column++) {
        drawing->lane_marks[column] = drawing->marks[column] & RULER_RANGE;
        drawing->shades |= 1U << cells[column];
    }
    /* An open row's stalls are in the lanes below it. */
    for (size_t i = 0; i < row->stalls.count && !(row->children.count && row->is_open); i++)
        ruler_mark(axis, view->table.stalls.items[row->stalls.items[i]].stall.time, RULER_STALL,
                   drawing->lane_marks);
    lane_look_draw_cells(pen, cells, drawing->lane_marks, axis->columns.count, drawing->fades, cursor);
}

static TimeSpan range_on_show(const TimelineView *view, const Status *status)
{
    if (view->is_marking)
        return axis_span(&view->axis, view->anchor, view->axis.cursor);
    return status->has_range ? status->range : (TimeSpan){0};
}

/* Returns all of the marks that it set. */
static unsigned mark_columns(const TimelineView *view, TimeSpan range, uint8_t *marks)
{
    const TimeAxis *axis = &view->axis;
    unsigned all = 0;
    ruler_mark(axis, range, RULER_RANGE, marks);
    VECTOR_FOR_EACH (time, &view->coarse)
        ruler_mark(axis, *time, RULER_COARSE, marks);
    VECTOR_FOR_EACH (found, &view->table.stalls)
        ruler_mark(axis, found->stall.time, RULER_STALL, marks);
    for (int column = 0; column < axis->columns.count; column++)
        all |= marks[column];
    return all;
}

static void draw_ruler(const Explorer *explorer, const TimelineView *view, const Drawing *drawing, Rect area)
{
    const TimeAxis *axis = &view->axis;
    Pen times = list_title_pen(rect_take_top(&area, area.height - 1)), rule = list_title_pen(area);
    Pen scale = pen_take(&times, drawing->name_width + 1), title = pen_take(&rule, drawing->name_width + 1);
    Figure step = figure_length(axis->columns.step);
    if (draw_width(step.text) + draw_width("/col") < pen_room(&scale))
        pen_format(&scale, STYLE_FAINT, "%s/col", step.text);
    /* Arrows say that there is more to either side. */
    if (axis_column_of(axis, axis->extent.start) < 0)
        pen_text_at_end(&title, STYLE_ACCENT, "<");
    Pen edge = pen_at(area, 0);
    if (axis_column_of(axis, axis->extent.end - 1) >= axis->columns.count)
        pen_text_at_end(&edge, STYLE_ACCENT, ">");
    pen_text(&title, STYLE_FAINT,
             view->table.busiest_first ? "Busiest" : query_words(explorer->query, "Thread"));
    ruler_draw_times(axis, times);
    ruler_draw_rule(axis, drawing->marks, rule);
}

static void draw_pane(const TimelineView *view, const Explorer *explorer, Rect area)
{
    char remark[128] = "";
    TimeSpan range = range_on_show(view, &explorer->status);
    if (view->is_marking)
        snprintf(remark, sizeof remark, " marking %s%s", figure_length(range.end - range.start).text,
                 view->is_pressed ? "" : ": move, then v");
    else if (status_is_recording(&explorer->status) && !explorer->frozen)
        snprintf(remark, sizeof remark, "%s", view->axis.follows ? " following" : " $ follows the end");
    else if (view->table.stalls.count)
        snprintf(remark, sizeof remark, " %s", figure_of(view->table.stalls.count, "stall").text);
    moment_pane_draw(&view->pane, explorer->query, area, remark);
}

/* The pane has a third, and whatever the lanes leave. */
static int pane_height(int height, size_t lanes)
{
    enum { LEAST_HEIGHT = 5, LEAST_PANE = 2, MOST_PANE = 10, AROUND_LANES = RULER_HEIGHT + 1 };
    int spare = lanes < (size_t)height ? height - AROUND_LANES - (int)lanes : 0;
    return height < LEAST_HEIGHT ? 0 : larger(larger(LEAST_PANE, smaller(height / 3, MOST_PANE)), spare);
}

static const char *why_blank(const TimelineView *view, const Explorer *explorer)
{
    if (!view->exists && !explorer->status.live)
        return "This profile has no timeline. Files from other tools and from an older pmp have only totals.";
    bool has_time = view->exists && view->axis.extent.end > view->axis.extent.start;
    if (has_time && view->list.rows.count)
        return NULL;
    if (has_time && *explorer->search)
        return query_words(explorer->query, "No thread matches the search.");
    if (explorer->query->offered)
        return query_words(explorer->query, "No thread passes the filters.\nc clears them.");
    return explorer->status.state == RECORDER_PAUSED && explorer->status.live
               ? "No samples were taken.\nThe sampling is paused: p or SIGUSR1 resumes it."
               : query_words(explorer->query, "No thread has been sampled.");
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    enum { LEAST_HEIGHT_FOR_LEGEND = 7, LEAST_HEIGHT_FOR_TIMES = 3 };
    TimelineView *view = state;
    const char *notice = why_blank(view, explorer);
    Pen line = list_title_pen(area);
    Drawing drawing = {view, explorer, smaller(view->widest_name, larger(8, area.width / 4)), .shades = 0};
    pen_take(&line, drawing.name_width + 1);
    pen_take_right(&line, 1); /* or the scroll bar would read as a cell */
    view->lanes = (Rect){0};
    if (notice || !pen_room(&line)) {
        draw_notice(area, notice ? notice : "Too narrow.");
        return;
    }
    explorer->rows_are_stale |= view->axis.columns.count != pen_room(&line);
    view->axis.columns.count = pen_room(&line);
    axis_settle(&view->axis);

    int height = area.height;
    Rect pane = rect_take_bottom(&area, pane_height(height, view->list.rows.count));
    Rect legend = rect_take_bottom(&area, height >= LEAST_HEIGHT_FOR_LEGEND);
    view->lanes = (Rect){area.y, line.x, area.height, pen_room(&line)};
    TimeSpan range = range_on_show(view, &explorer->status);
    drawing.fades = range.end > range.start && !view->is_marking;
    drawing.marks = xcalloc(2, (size_t)view->lanes.width);
    drawing.lane_marks = drawing.marks + view->lanes.width;
    unsigned marks = mark_columns(view, range, drawing.marks);
    draw_ruler(explorer, view, &drawing,
               rect_take_top(&area, height >= LEAST_HEIGHT_FOR_TIMES ? RULER_HEIGHT : height - 1));
    List before = view->list;
    list_draw(&view->list, area, true, draw_row, &drawing);
    explorer->rows_are_stale |= view->list.top != before.top || area.height != before.area.height;
    lane_look_draw_legend(list_title_pen(legend), drawing.shades, marks);
    draw_pane(view, explorer, pane);
    free(drawing.marks);
}

static void arrive(void *state, Explorer *explorer)
{
    TimelineView *view = state;
    view->is_marking = view->is_pressed = false;
    explorer->query_is_stale = true;
    if (explorer->place.row)
        list_choose(&view->list, explorer->place.row);
}

static Key chosen_row(const void *state)
{
    return list_choice(&((const TimelineView *)state)->list);
}

static void deinit(void *state)
{
    TimelineView *view = state;
    lane_table_deinit(&view->table);
    lane_cache_deinit(&view->cache);
    list_deinit(&view->list);
    VECTOR_FREE(&view->pane.stack);
    VECTOR_FREE(&view->coarse);
}

const View timeline_view = {
    .name = "Timeline",
    .state_size = sizeof(TimelineView),
    .reads_profile = true,
    .needs_no_samples = true,
    .update = update,
    .draw = draw,
    .act = timeline_act,
    .click = timeline_click,
    .deinit = deinit,
    .arrive = arrive,
    .chosen_row = chosen_row,
    .drag = timeline_drag,
    .can_read = lanes_can_read,
};
