#include "tui/cells.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

Mark cells_mark(const Tally *tally)
{
    static const Mark marks[STATE_COUNT] = {
        [STATE_RUNNING] = {"running", STYLE_RUNNING},
        [STATE_WAITING] = {"waiting", STYLE_WAITING},
        [STATE_DISK] = {"disk", STYLE_DISK},
        [STATE_UNKNOWN] = {"", STYLE_FAINT},
    };
    if (tally->gil[GIL_WAITING] > tally->count / 2)
        return (Mark){"GIL wait", STYLE_GIL};
    if (tally->queued > tally->count / 2)
        return (Mark){"queued", STYLE_QUEUED};
    ThreadState most = STATE_UNKNOWN;
    for (ThreadState state = 0; state < STATE_COUNT; state++)
        if (tally->states[state] > tally->states[most])
            most = state;
    if (most == STATE_RUNNING && tally->gil[GIL_HELD] > tally->count / 2)
        return (Mark){"run+GIL", STYLE_RUNNING};
    return marks[most];
}

void cells_breakdown(const Tally *tally, char text[BREAKDOWN_SIZE])
{
    const struct {
        const char *word;
        uint64_t count;
    } parts[] = {
        {"running", tally->states[STATE_RUNNING] - tally->queued},
        {"queued", tally->queued},
        {"waiting", tally->states[STATE_WAITING]},
        {"disk", tally->states[STATE_DISK]},
        {"GIL held", tally->gil[GIL_HELD]},
        {"GIL wait", tally->gil[GIL_WAITING]},
    };
    text[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t length = strlen(text);
        bool all = parts[i].count == tally->count;
        if (parts[i].count)
            snprintf(text + length, BREAKDOWN_SIZE - length, ", %s%s%s", parts[i].word, all ? "" : " ",
                     all ? "" : figure_share(parts[i].count, tally->count).text);
    }
}

void cells_share(Pen *pen, const Query *query, uint64_t count)
{
    pen_right(pen, count ? STYLE_PLAIN : STYLE_FAINT, SHARE_WIDTH,
              count ? figure_share(count, query->total.count).text : "-");
}

void cells_threads(Pen *pen, const Query *query, uint64_t count)
{
    if (query->ticks > 0)
        pen_right(pen, STYLE_FAINT, THREADS_WIDTH,
                  count ? figure_threads(query_threads(query, count)).text : "");
}

void cells_threads_title(Pen *pen, const Query *query)
{
    if (query->ticks > 0)
        pen_right(pen, STYLE_FAINT, THREADS_WIDTH, "Thr");
}

Figure cells_threads_aside(const Query *query, uint64_t count)
{
    Figure aside = {""};
    if (query->ticks > 0 && count)
        snprintf(aside.text, sizeof aside.text, " (%.24s %ss)",
                 figure_threads(query_threads(query, count)).text, track_noun(query_is_of_tasks(query)));
    return aside;
}

void cells_change(Pen *pen, const Query *query, uint64_t count, uint64_t baseline)
{
    if (!query->baseline)
        return;
    Change change = share_change(query, count, baseline);
    Style style = change.after > change.before ? STYLE_GREW : STYLE_SHRANK;
    if (count || baseline)
        pen_right(pen, change.within_noise ? STYLE_FAINT : style, CHANGE_WIDTH, figure_change(change).text);
    else
        pen_right(pen, STYLE_FAINT, CHANGE_WIDTH, "-");
}

void cells_change_title(Pen *pen, const Query *query)
{
    if (query->baseline)
        pen_right(pen, STYLE_FAINT, CHANGE_WIDTH, "Change");
}

int cells_bar_width(int row_width)
{
    return row_width < 50 ? 0 : smaller(16, row_width / 13);
}

static void draw_frame(Pen *pen, const Item *item, bool leaf)
{
    Style style = theme_language_style(item->language);
    pen_name(pen, leaf && style == STYLE_PLAIN ? STYLE_STRONG : style, item->label);
}

/* The first Python frame, which says more than the interpreter's frames before it; or 0. */
static size_t first_script_frame(const Query *query, const ItemId *items, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (theme_language_style(query->items.items[items[i]].language) == STYLE_SCRIPT)
            return i;
    return 0;
}

void cells_stack(Pen *pen, const Query *query, const ItemId *items, size_t depth)
{
    enum { LEAST_PART_OF_A_NAME = 14, GAP_WIDTH = 2, LEAF_FRAMES = 2 };
    size_t kept = first_script_frame(query, items, depth);
    int kept_width = kept ? draw_width(query->items.items[items[kept]].label) : 0;
    for (size_t i = 0; i < depth; i++) {
        char after[32] = "";
        if (i + 1 < depth)
            snprintf(after, sizeof after, ":%s+%zu", theme_glyph(GLYPH_ELLIPSIS), depth - i - 1);
        int room = pen_room(pen) - draw_width(after) - (i > 0);
        const Item *item = &query->items.items[items[i]];
        int width = draw_width(item->label);
        if (i >= LEAF_FRAMES && i < kept && width + 1 + GAP_WIDTH + kept_width > room &&
            room - GAP_WIDTH >= smaller(kept_width, LEAST_PART_OF_A_NAME)) {
            pen_format(pen, STYLE_FAINT, ":%s", theme_glyph(GLYPH_ELLIPSIS));
            i = kept - 1;
            continue;
        }
        if (i && width > room && room < LEAST_PART_OF_A_NAME) {
            pen_format(pen, STYLE_FAINT, ":%s+%zu", theme_glyph(GLYPH_ELLIPSIS), depth - i);
            return;
        }
        pen_text(pen, STYLE_FAINT, i ? ":" : "");
        Pen name = pen_take(pen, smaller(width, i || room >= LEAST_PART_OF_A_NAME ? room : pen_room(pen)));
        draw_frame(&name, item, !i);
        pen_fill(&name, STYLE_PLAIN, " ");
    }
}

typedef struct {
    const Query *query;
    const ItemId *items;
    size_t depth, marked;
    const char *highlight;
} FullStack;

static const Item *frame_at(const FullStack *stack, size_t index)
{
    return &stack->query->items.items[stack->items[index]];
}

static void draw_by_line(Rect area, const FullStack *stack)
{
    int name_width = 0;
    for (size_t i = 0; i < stack->depth; i++)
        name_width = larger(name_width, draw_width(frame_at(stack, i)->label));
    for (size_t i = 0; i < stack->depth; i++) {
        const Item *item = frame_at(stack, i);
        Pen pen = pen_at(area, (int)i);
        pen.highlight = stack->highlight;
        pen_right(&pen, STYLE_FAINT, 3, figure_count(i).text);
        Pen name = pen_take(&pen, name_width);
        name.selected = i == stack->marked;
        draw_frame(&name, item, !i);
        pen_take(&pen, 2);
        const char *file = *item->module ? text_base_name(item->function_file) : item->function_file;
        if (*item->module)
            pen_format(&pen, STYLE_FAINT, "%s  ", item->module_label);
        if (pen_room(&pen) >= smaller(20, draw_width(file)))
            pen_name(&pen, STYLE_FAINT, file);
    }
}

/* Draws the lines from `top` on. Returns how many there are, and which has the marked frame. */
static int draw_flowing(Rect area, const FullStack *stack, int top, int *marked_line)
{
    int arrow = draw_width(theme_glyph(GLYPH_CALLED_BY)), line = 0, x = 1;
    for (size_t i = 0; i < stack->depth; i++) {
        const Item *item = frame_at(stack, i);
        int width = draw_width(item->label) + (i ? arrow : 0);
        if (i && x + width > area.width) {
            line++;
            x = 0;
        }
        Pen pen = pen_at(area, line - top);
        pen_take(&pen, x);
        pen_text(&pen, STYLE_FAINT, i ? theme_glyph(GLYPH_CALLED_BY) : "");
        pen.highlight = stack->highlight;
        pen.selected = i == stack->marked;
        draw_frame(&pen, item, !i);
        if (i == stack->marked)
            *marked_line = line;
        x += width;
    }
    return line + 1;
}

void cells_full_stack(Rect area, const Query *query, const ItemId *items, size_t depth, size_t marked,
                      const char *highlight)
{
    FullStack stack = {query, items, depth, marked, highlight};
    if (depth <= (size_t)area.height) {
        draw_by_line(area, &stack);
        return;
    }
    int marked_line = 0, lines = draw_flowing((Rect){.width = area.width}, &stack, 0, &marked_line);
    if (lines <= area.height) {
        draw_flowing(area, &stack, 0, &marked_line);
        return;
    }
    Pen last = pen_at(rect_take_bottom(&area, 1), 0);
    int top = larger(0, smaller(marked_line - area.height / 2, lines - area.height));
    draw_flowing(area, &stack, top, &marked_line);
    pen_format(&last, STYLE_FAINT, " %s lines %d to %d of %d; Left and Right scroll",
               theme_glyph(GLYPH_ELLIPSIS), top + 1, top + area.height, lines);
}

int cells_stack_lines(int width, const Query *query, const ItemId *items, size_t depth)
{
    int marked_line = 0;
    return draw_flowing((Rect){.width = width}, &(FullStack){query, items, .depth = depth}, 0, &marked_line);
}

Rect cells_take_stack_pane(Rect *area, size_t row_count, int lines)
{
    enum { LEAST_HEIGHT = 8, WIDTH_FOR_SIDE_PANE = 200, SPARE_ROWS = 2 };
    if (area->height < LEAST_HEIGHT)
        return (Rect){0};
    if (area->width >= WIDTH_FOR_SIDE_PANE) {
        Rect pane = *area;
        *area = rect_take_left(&pane, pane.width * 2 / 3);
        draw_divider(rect_take_left(&pane, 1));
        return pane;
    }
    int list_height = larger(area->height / 3, smaller(area->height * 3 / 5, area->height - lines - 1));
    if (row_count + SPARE_ROWS < (size_t)list_height)
        list_height = larger((int)row_count + SPARE_ROWS, area->height / 3);
    return rect_take_bottom(area, area->height - list_height);
}
