#include "tui/ruler.h"

#include "base/alloc.h"
#include "tui/figure.h"

enum { LEAST_SPACING = 8, LABEL_GAP = 2 };

void ruler_mark(const TimeAxis *axis, TimeSpan time, uint8_t mark, uint8_t *marks)
{
    int from = 0, to = 0;
    axis_columns_in(axis, time, &from, &to);
    for (int column = from; column < to; column++)
        marks[column] |= mark;
}

/* The shortest round time that leaves room for the labels. */
static int64_t interval_of(const TimeAxis *axis)
{
    static const int64_t milliseconds[] = {1,      2,      5,      10,     20,      50,     100,   200,
                                           500,    1000,   2000,   5000,   10000,   15000,  30000, 60000,
                                           120000, 300000, 600000, 900000, 1800000, 3600000};
    int64_t last = (axis->columns.first + axis->columns.count) * axis->columns.step, interval = 0;
    for (size_t i = 0; interval < LONGEST_TIMELINE; i++) {
        interval = i < COUNT_OF(milliseconds) ? milliseconds[i] * MILLISECOND : 2 * interval;
        int width = draw_width(figure_moment(last, interval).text) + LABEL_GAP;
        if (interval / axis->columns.step >= larger(LEAST_SPACING, width))
            break;
    }
    return interval;
}

/* Whether a multiple of the interval lies in the column. If so, sets `time` to it. */
static bool has_notch(const TimeAxis *axis, int64_t interval, int column, int64_t *time)
{
    int64_t start = (axis->columns.first + column) * axis->columns.step;
    *time = (start / interval + (start % interval > 0)) * interval;
    return *time < start + axis->columns.step;
}

void ruler_draw_times(const TimeAxis *axis, Pen pen)
{
    int64_t interval = interval_of(axis), time = 0;
    for (int column = 0; column < axis->columns.count; column++) {
        if (!has_notch(axis, interval, column, &time))
            continue;
        Figure label = figure_moment(time, interval);
        Pen place = pen;
        pen_take(&place, column);
        if (draw_width(label.text) <= pen_room(&place))
            pen_text(&place, STYLE_FAINT, label.text);
    }
}

void ruler_draw_rule(const TimeAxis *axis, const uint8_t *marks, Pen pen)
{
    int64_t interval = interval_of(axis), time = 0, cursor = axis_column_of(axis, axis->cursor);
    for (int column = 0; column < axis->columns.count; column++) {
        if (column == cursor)
            pen_text(&pen, STYLE_ACCENT, theme_glyph(GLYPH_POINTER));
        else if (marks[column] & RULER_RANGE)
            pen_text(&pen, STYLE_ACCENT, theme_glyph(GLYPH_RANGE));
        else if (marks[column] & RULER_STALL)
            pen_text(&pen, STYLE_ALERT, theme_glyph(GLYPH_STALL));
        else if (has_notch(axis, interval, column, &time))
            pen_text(&pen, STYLE_FAINT, theme_glyph(GLYPH_NOTCH));
        else
            pen_text(&pen, STYLE_FAINT,
                     theme_glyph(marks[column] & RULER_COARSE ? GLYPH_COARSE : GLYPH_RULE));
    }
}
