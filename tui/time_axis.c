#include "tui/time_axis.h"

#include "base/alloc.h"

#define FIRST_LIVE_STEP (50 * MILLISECOND)

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value > most ? (most > least ? most : least) : value < least ? least : value;
}

static int64_t steps_in(int64_t time, int64_t step)
{
    return time / step - (time % step < 0);
}

/* The least of 1, 2, 5, 10 and so on that is at least that. */
static int64_t round_step(int64_t least)
{
    for (int64_t power = MICROSECOND;; power *= 10) {
        if (power >= least || power > LONGEST_TIMELINE / 10)
            return power;
        if (5 * power >= least)
            return (2 * power >= least ? 2 : 5) * power;
    }
}

/* Rounded up to one digit if it grows, or else to two. */
static int64_t step_to_fit(const TimeAxis *axis, TimeSpan time, bool grows)
{
    /* The first column can start before the time does. */
    int64_t columns = axis->columns.count - (time.start != 0);
    int64_t step = (time.end - time.start - 1) / (columns > 0 ? columns : 1) + 1, unit = MICROSECOND;
    while (step / unit >= (grows ? 10 : 100))
        unit *= 10;
    return step > unit ? (step + unit - 1) / unit * unit : unit;
}

static int64_t whole_step(const TimeAxis *axis)
{
    int64_t step = step_to_fit(axis, axis->extent, axis->grows);
    return axis->grows && step < FIRST_LIVE_STEP ? FIRST_LIVE_STEP : step;
}

void axis_settle(TimeAxis *axis)
{
    Columns *columns = &axis->columns;
    int64_t whole = whole_step(axis), last = clamp(axis->extent.end - 1, axis->extent.start, INT64_MAX);
    columns->step = axis->zoom && axis->zoom < whole ? axis->zoom : whole;
    axis->cursor = axis->follows ? last : clamp(axis->cursor, axis->extent.start, last);
    int64_t cursor = steps_in(axis->cursor, columns->step);
    columns->first = clamp(columns->first, cursor - columns->count + 1, cursor);
    columns->first = clamp(columns->first, steps_in(axis->extent.start, columns->step),
                           steps_in(last, columns->step) - columns->count + 1);
}

int64_t axis_column_of(const TimeAxis *axis, int64_t time)
{
    return steps_in(time, axis->columns.step) - axis->columns.first;
}

void axis_columns_in(const TimeAxis *axis, TimeSpan time, int *from, int *to)
{
    *from = (int)clamp(axis_column_of(axis, time.start), 0, axis->columns.count);
    *to = time.end > time.start ? (int)clamp(axis_column_of(axis, time.end - 1) + 1, 0, axis->columns.count)
                                : *from;
}

TimeSpan axis_span(const TimeAxis *axis, int64_t one, int64_t other)
{
    int64_t step = axis->columns.step;
    return (TimeSpan){steps_in(one < other ? one : other, step) * step,
                      (steps_in(one < other ? other : one, step) + 1) * step};
}

static void put_cursor_in(TimeAxis *axis, int64_t column)
{
    axis_settle(axis);
    axis->columns.first = steps_in(axis->cursor, axis->columns.step) - column;
    axis_settle(axis);
}

void axis_go_to(TimeAxis *axis, int64_t time)
{
    int64_t column = axis_column_of(axis, time);
    axis->cursor = time;
    axis->follows = axis->grows && time >= axis->extent.end;
    put_cursor_in(axis, column >= 0 && column < axis->columns.count ? column : axis->columns.count / 2);
}

void axis_go_to_column(TimeAxis *axis, int64_t column)
{
    int64_t start = (axis->columns.first + column) * axis->columns.step;
    axis->cursor = start + axis->columns.step / 2;
    axis->follows = axis->grows && start >= axis->extent.end;
    axis_settle(axis);
}

void axis_pan(TimeAxis *axis, int columns)
{
    int64_t column = axis_column_of(axis, axis->cursor);
    axis_go_to_column(axis, column + columns);
    put_cursor_in(axis, column);
}

void axis_show(TimeAxis *axis, TimeSpan time)
{
    int64_t length = time.end - time.start, margin = length / 8;
    int64_t step = step_to_fit(axis, (TimeSpan){time.start - margin, time.end + margin}, false);
    axis->zoom = step > axis->finest ? step : axis->finest;
    axis->zoom = axis->zoom < whole_step(axis) ? axis->zoom : 0;
    axis->follows = false;
    int64_t cursor = clamp(axis->cursor, time.start, time.end - 1);
    axis->cursor = time.start + length / 2;
    put_cursor_in(axis, axis->columns.count / 2);
    axis->cursor = cursor;
    axis_settle(axis);
}

bool axis_zoom(TimeAxis *axis, bool in)
{
    int64_t step = axis->columns.step, column = axis_column_of(axis, axis->cursor);
    if (in ? step <= axis->finest : !axis->zoom)
        return false;
    int64_t next = round_step(in ? step / 3 : step * 3 / 2);
    axis->zoom = next >= whole_step(axis) ? 0 : next > axis->finest ? next : axis->finest;
    put_cursor_in(axis, column);
    return true;
}
