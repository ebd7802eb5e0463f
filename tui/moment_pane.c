#include "tui/moment_pane.h"

#include <stdarg.h>
#include <string.h>

#include "tui/cells.h"

#define APPEND(text, ...) append(text, sizeof(text), __VA_ARGS__)

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t size, const char *format, ...)
{
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

static bool overlap(TimeSpan a, TimeSpan b)
{
    return a.start < b.end && a.end > b.start;
}

const LaneStall *moment_find_stall(const LaneTable *table, const LaneRow *row, const TimeAxis *axis)
{
    TimeSpan column = axis_span(axis, axis->cursor, axis->cursor);
    const LaneStall *longest = NULL;
    VECTOR_FOR_EACH (index, &row->stalls) {
        const LaneStall *found = &table->stalls.items[*index];
        if (found->stall.time.start == axis->cursor) /* the user went to this one */
            return found;
        if (overlap(found->stall.time, column) &&
            (!longest || stall_seconds(&found->stall) > stall_seconds(&longest->stall)))
            longest = found;
    }
    return longest;
}

static const char *link_words(bool is_inferred)
{
    return is_inferred ? "woken by" : "held up by";
}

static void describe_stall(MomentPane *pane, Query *query, const LaneTable *table, const LaneRow *row,
                           const LaneStall *found)
{
    StallRow named = stalls_describe(query, &found->stall);
    TimeSpan time = found->stall.time;
    APPEND(pane->stall, "Stall %zu of %zu: %s%s", (size_t)(found - table->stalls.items) + 1,
           table->stalls.count, found->stall.partial ? "at least " : "",
           figure_length(time.end - time.start).text);
    if (*named.function)
        APPEND(pane->stall, " in %.200s", named.function);
    if (*named.holder)
        APPEND(pane->stall, ", %s %.200s", link_words(named.is_inferred), named.holder);
    APPEND(pane->stall, ", from %s", figure_moment(time.start, 10 * MILLISECOND).text);
    if (row->kind != LANE_THREAD)
        APPEND(pane->stall, ", of %.200s (%d)", table->rows.items[found->row].name, found->stall.tid);
}

static void describe_shade(MomentPane *pane, const Moment *moment, Shade shade)
{
    APPEND(pane->doing, "%s%s", *pane->doing ? "; " : "", lane_look_of(shade)->word);
    if (moment->counts[shade] < moment->total)
        APPEND(pane->doing, " %s", figure_share(moment->counts[shade], moment->total).text);
}

/* What the stack below is doing comes first. */
static void describe_moment(MomentPane *pane, const Profile *profile, const Moment *moment)
{
    if (!moment->shade) {
        APPEND(pane->doing, "%s",
               moment->has_ticks ? "Not sampled here: it had not started, or had ended."
                                 : "Nothing was sampled here: this is a gap in the recording.");
        return;
    }
    describe_shade(pane, moment, moment->shade);
    if (moment->key.wait)
        APPEND(pane->doing, " in %.200s", profile_string(profile, moment->key.wait));
    if (moment->key.object)
        APPEND(pane->doing, " on %.200s", profile_string(profile, moment->key.object));
    if (*moment->holder)
        APPEND(pane->doing, ", %s %.200s", link_words(moment->is_inferred), moment->holder);
    for (Shade shade = SHADE_RUNNING; shade < SHADE_COUNT; shade++)
        if (shade != moment->shade && moment->counts[shade])
            describe_shade(pane, moment, shade);
}

static bool is_coarse(const Timeline *timeline, TimeSpan column)
{
    VECTOR_FOR_EACH (clock, &timeline->clocks)
        if (clock->buckets && overlap(lanes_coarse_time(clock), column))
            return true;
    return false;
}

void moment_pane_read(MomentPane *pane, Query *query, Shades *shades, const LaneTable *table,
                      const LaneRow *row, const TimeAxis *axis)
{
    TimeSpan column = axis_span(axis, axis->cursor, axis->cursor);
    Moment moment = lanes_inspect(query, shades, &row->entries, column, &pane->stack);
    char name[LABEL_SIZE];
    lane_look_title(row, query_is_of_tasks(query), name);
    *pane->title = *pane->stall = *pane->doing = '\0';
    int64_t precision = axis->columns.step / 2;
    APPEND(pane->title, "%s to %s, %s", figure_moment(column.start, precision).text,
           figure_moment(column.end, precision).text, name);
    describe_moment(pane, query->profile, &moment);
    if (moment.total && is_coarse(&query->profile->timeline, column))
        APPEND(pane->doing, " (coarsened: these are the totals of a longer time)");
    const LaneStall *stall = moment_find_stall(table, row, axis);
    if (!stall)
        return;
    describe_stall(pane, query, table, row, stall);
    stalls_stack(query, &stall->stall, &pane->stack);
}

static void draw_text(Rect *area, Style style, const char *text)
{
    enum { ROOMY = 5 };
    int lines = draw_paragraph((Rect){.width = area->width}, 0, style, text);
    if (lines > 1 && area->height >= ROOMY + lines - 2) {
        draw_paragraph(rect_take_top(area, lines), 0, style, text);
    } else if (lines) {
        Pen pen = pen_at(rect_take_top(area, 1), 0);
        pen_text(&pen, style, text);
    }
}

/* Left and Right are the cursor's, so a long stack cannot scroll: it keeps its leaf end. */
static void draw_stack(const ItemIds *stack, const Query *query, Rect area)
{
    size_t shown = stack->count;
    if (shown > (size_t)area.height &&
        cells_stack_lines(area.width, query, stack->items, shown) > area.height) {
        Pen last = pen_at(rect_take_bottom(&area, 1), 0);
        for (shown = 0;
             area.height && cells_stack_lines(area.width, query, stack->items, shown + 1) <= area.height;)
            shown++;
        if (shown)
            pen_format(&last, STYLE_FAINT, " %s and %s", theme_glyph(GLYPH_ELLIPSIS),
                       figure_of(stack->count - shown, "more caller").text);
        else
            cells_stack(&last, query, stack->items, stack->count);
    }
    if (shown)
        cells_full_stack(area, query, stack->items, shown, SIZE_MAX, NULL);
}

void moment_pane_draw(const MomentPane *pane, const Query *query, Rect area, const char *remark)
{
    Pen heading = pen_at(rect_take_top(&area, 1), 0);
    if (draw_width(remark) * 3 <= pen_room(&heading) * 2)
        pen_text_at_end(&heading, STYLE_ACCENT, remark);
    pen_heading(&heading, STYLE_PLAIN, pane->title);
    rect_take_left(&area, 1);
    draw_text(&area, STYLE_ALERT, pane->stall);
    draw_text(&area, STYLE_PLAIN, pane->doing);
    draw_stack(&pane->stack, query, area);
}
