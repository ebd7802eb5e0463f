#include "tui/list.h"

enum { CURSOR_WIDTH = 2, SCROLL_BAR_WIDTH = 1 };

void list_deinit(List *list)
{
    VECTOR_FREE(&list->rows);
}

void list_clear(List *list)
{
    list->rows.count = 0;
}

void list_add(List *list, uint64_t key, size_t index)
{
    VECTOR_PUSH(&list->rows, (ListRow){key, index});
}

void list_settle(List *list)
{
    list->cursor = 0;
    for (size_t i = 0; list->has_chosen && i < list->rows.count; i++)
        if (list->rows.items[i].key == list->chosen) {
            list->cursor = i;
            return;
        }
}

const ListRow *list_selected(const List *list)
{
    return list->cursor < list->rows.count ? &list->rows.items[list->cursor] : NULL;
}

void list_select(List *list, size_t position)
{
    if (position >= list->rows.count)
        return;
    list->cursor = position;
    list->chosen = list->rows.items[position].key;
    list->has_chosen = true;
}

void list_choose(List *list, uint64_t key)
{
    list->chosen = key;
    list->has_chosen = true;
    list_settle(list);
}

uint64_t list_choice(const List *list)
{
    return list->has_chosen ? list->chosen : 0;
}

void list_forget_choice(List *list)
{
    list->has_chosen = false;
    list->cursor = list->top = 0;
}

/* Moves `position` within 0 to `last`. */
static bool step(size_t *position, size_t last, int height, Action action)
{
    size_t distance = action == ACTION_UP || action == ACTION_DOWN ? 1 : (size_t)larger(1, height - 1);
    switch (action) {
    case ACTION_UP:
    case ACTION_PAGE_UP:
        *position -= distance < *position ? distance : *position;
        return true;
    case ACTION_DOWN:
    case ACTION_PAGE_DOWN:
        *position = *position + distance < last ? *position + distance : last;
        return true;
    case ACTION_FIRST:
        *position = 0;
        return true;
    case ACTION_LAST:
        *position = last;
        return true;
    default:
        return false;
    }
}

static size_t last_top(size_t count, int height)
{
    return count > (size_t)height ? count - (size_t)height : 0;
}

bool list_act(List *list, Action action)
{
    size_t position = list->cursor, count = list->rows.count;
    /* Every row of a list matches the search. */
    if (count && action == ACTION_NEXT_MATCH)
        position = (position + 1) % count;
    else if (count && action == ACTION_PREVIOUS_MATCH)
        position = (position + count - 1) % count;
    else if (!step(&position, last_top(count, 1), list->area.height, action))
        return false;
    if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        scroll_act(&list->top, count, list->area.height, action);
    list_select(list, position);
    return true;
}

Click list_click(List *list, int y, int x)
{
    size_t position = list->top + (size_t)(y - list->area.y);
    if (!rect_contains(list->area, y, x) || position >= list->rows.count)
        return CLICK_MISSED;
    bool repeated = list->has_chosen && position == list->cursor;
    list_select(list, position);
    return repeated ? CLICK_REPEATED : CLICK_SELECTED;
}

static void reveal_cursor(List *list)
{
    size_t height = (size_t)list->area.height;
    if (list->centre)
        list->top = list->cursor > height / 2 ? list->cursor - height / 2 : 0;
    list->centre = false;
    if (list->cursor >= list->top + height)
        list->top = list->cursor + 1 - height;
    if (list->top > list->cursor)
        list->top = list->cursor;
    scroll_clamp(&list->top, list->rows.count, list->area.height);
}

Pen list_title_pen(Rect line)
{
    Pen pen = pen_at(line, 0);
    pen_take(&pen, CURSOR_WIDTH);
    pen_take_right(&pen, SCROLL_BAR_WIDTH);
    return pen;
}

void list_draw(List *list, Rect area, bool active, DrawRow *draw_row, void *context)
{
    list->area = area;
    reveal_cursor(list);
    for (int row = 0; row < area.height && list->top + (size_t)row < list->rows.count; row++) {
        size_t position = list->top + (size_t)row;
        Pen pen = pen_at(area, row);
        pen_take_right(&pen, SCROLL_BAR_WIDTH);
        Pen margin = pen_take(&pen, CURSOR_WIDTH);
        if (position == list->cursor)
            pen_text(&margin, active ? STYLE_ACCENT : STYLE_FAINT,
                     theme_glyph(active ? GLYPH_CURSOR : GLYPH_IDLE_CURSOR));
        pen.selected = active && position == list->cursor;
        draw_row(context, &pen, list->rows.items[position].index);
        if (pen.selected)
            pen_fill(&pen, STYLE_PLAIN, " ");
    }
    scroll_draw_bar(area, list->top, list->rows.count);
}

bool scroll_act(size_t *top, size_t count, int height, Action action)
{
    return step(top, last_top(count, height), height, action);
}

bool scroll_sideways(int *columns, Action action)
{
    enum { STEP = 8, FURTHEST = 1000 };
    if (action != ACTION_LEFT && action != ACTION_RIGHT)
        return false;
    *columns = action == ACTION_LEFT ? larger(0, *columns - STEP) : smaller(FURTHEST, *columns + STEP);
    return true;
}

void scroll_clamp(size_t *top, size_t count, int height)
{
    if (*top > last_top(count, height))
        *top = last_top(count, height);
}

void scroll_draw_bar(Rect area, size_t top, size_t count)
{
    size_t last = last_top(count, area.height);
    if (!last || !count)
        return;
    int length = larger(1, (int)((size_t)area.height * (size_t)area.height / count));
    int start = (int)(top * (size_t)(area.height - length) / last);
    for (int row = start; row < start + length; row++) {
        Pen line = pen_at(area, row);
        Pen pen = pen_take_right(&line, SCROLL_BAR_WIDTH);
        pen_text(&pen, STYLE_FAINT, theme_glyph(GLYPH_THUMB));
    }
}
