#include "tui/lane_look.h"

#include "tui/figure.h"
#include "tui/ruler.h"

enum { INDENT = 2 };

static const ShadeLook looks[SHADE_COUNT] = {
    [SHADE_RUNNING] = {GLYPH_RUNNING, STYLE_RUNNING, "running"},
    [SHADE_HOLDS_GIL] = {GLYPH_HOLDS_GIL, STYLE_RUNNING, "GIL held"},
    [SHADE_PARTLY_RUNNING] = {GLYPH_PARTLY_RUNNING, STYLE_RUNNING, "partly running"},
    [SHADE_QUEUED] = {GLYPH_QUEUED, STYLE_QUEUED, "queued"},
    [SHADE_WANTS_GIL] = {GLYPH_WANTS_GIL, STYLE_GIL, "GIL wait"},
    [SHADE_BLOCKED] = {GLYPH_BLOCKED, STYLE_WAITING, "blocked"},
    [SHADE_DISK] = {GLYPH_DISK, STYLE_DISK, "disk"},
    [SHADE_UNKNOWN] = {GLYPH_UNKNOWN, STYLE_PLAIN, "state unknown"},
    [SHADE_IDLE] = {GLYPH_WAITING, STYLE_FAINT, "idle"},
    [SHADE_LEFT_OUT] = {GLYPH_LEFT_OUT, STYLE_FAINT, "filtered out"},
};

const ShadeLook *lane_look_of(Shade shade)
{
    return &looks[shade];
}

void lane_look_title(const LaneRow *row, bool of_tasks, char title[LABEL_SIZE])
{
    if (row->kind == LANE_GROUP)
        snprintf(title, LABEL_SIZE, "%.180s (%s %s)", row->name, figure_count(row->thread_count).text,
                 row->is_process ? "processes"
                 : of_tasks      ? "tasks"
                                 : "threads");
    else
        snprintf(title, LABEL_SIZE, row->id ? "%s %.200s (%d)" : "%s %.200s",
                 row->is_process ? "process" : track_noun(of_tasks), row->name, row->id);
}

/* What tells the row from others of its name, so it is kept when the name is cut. */
static Figure suffix_of(const LaneRow *row)
{
    Figure suffix = {""};
    if (row->kind == LANE_GROUP)
        snprintf(suffix.text, sizeof suffix.text, " %s%zu", theme_glyph(GLYPH_TIMES), row->thread_count);
    else if (row->id)
        snprintf(suffix.text, sizeof suffix.text, " %d", row->id);
    return suffix;
}

int lane_look_name_width(const LaneRow *row, bool indent)
{
    return row->depth + INDENT * indent + draw_width(row->name) + draw_width(suffix_of(row).text);
}

void lane_look_draw_name(Pen *pen, const LaneRow *row, bool indent, int width)
{
    enum { LEAST_NAME_WIDTH = 6 };
    Pen cell = pen_take(pen, width);
    pen_format(&cell, STYLE_PLAIN, "%*s", row->depth, "");
    if (indent)
        pen_format(&cell, STYLE_ACCENT, "%s ",
                   row->kind == LANE_THREAD ? " "
                                            : theme_glyph(row->is_open ? GLYPH_UNFOLDED : GLYPH_FOLDED));
    Figure suffix = suffix_of(row);
    if (pen_room(&cell) >= draw_width(suffix.text) + smaller(LEAST_NAME_WIDTH, draw_width(row->name)))
        pen_text_at_end(&cell, row->kind == LANE_GROUP ? STYLE_PLAIN : STYLE_FAINT, suffix.text);
    pen_name(&cell, row->is_process ? STYLE_STRONG : STYLE_PLAIN, row->name);
    pen_fill(&cell, STYLE_PLAIN, " ");
}

void lane_look_draw_cells(Pen *pen, const uint8_t *cells, const uint8_t *marks, int count, bool fades,
                          int cursor)
{
    static const ShadeLook stall = {GLYPH_STALL, STYLE_ALERT, NULL};
    for (int column = 0; column < count; column++) {
        const ShadeLook *look = marks[column] & RULER_STALL ? &stall : &looks[cells[column]];
        Style style = fades && !(marks[column] & RULER_RANGE) ? STYLE_FAINT : look->style;
        pen_text(pen, column == cursor ? STYLE_SELECTED : style,
                 look == &looks[SHADE_NONE] ? " " : theme_glyph(look->glyph));
    }
}

static void draw_entry(Pen *pen, const ShadeLook *look)
{
    if (draw_width(look->word) + 2 > pen_room(pen))
        return;
    pen_format(pen, look->style, "%s %s", theme_glyph(look->glyph), look->word);
    pen_take(pen, 2);
}

void lane_look_draw_legend(Pen pen, unsigned shades, unsigned marks)
{
    for (Shade shade = SHADE_RUNNING; shade < SHADE_COUNT; shade++)
        if (shades & 1U << shade)
            draw_entry(&pen, &looks[shade]);
    if (marks & RULER_STALL)
        draw_entry(&pen, &(ShadeLook){GLYPH_STALL, STYLE_ALERT, "stall"});
    if (marks & RULER_RANGE)
        draw_entry(&pen, &(ShadeLook){GLYPH_RANGE, STYLE_ACCENT, "range"});
    if (marks & RULER_COARSE)
        draw_entry(&pen, &(ShadeLook){GLYPH_COARSE, STYLE_FAINT, "coarsened"});
}
