#include "tui/draw.h"

#include <curses.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/text.h"

/* One character of some text, as the terminal will show it. */
typedef struct {
    wchar_t shown[12];
    int width;
    size_t size; /* in the text */
} Letter;

static Letter letter_at(const char *text)
{
    uint32_t character = 0;
    Letter letter = {.size = text_decode(text, &character)};
    if (!letter.size) {
        letter.size = 1;
        letter.width = swprintf(letter.shown, COUNT_OF(letter.shown), L"\\x%02x", (uint8_t)*text);
        return letter;
    }
    letter.shown[0] = (wchar_t)character;
    letter.width = wcwidth(letter.shown[0]);
    if (letter.width < 0)
        letter.width = swprintf(letter.shown, COUNT_OF(letter.shown),
                                character > 0xffff ? L"\\U%08x" : L"\\u%04x", character);
    return letter;
}

/* The end of the longest start of `text` that fits in `width`. */
static const char *fitting_end(const char *text, int width)
{
    while (*text) {
        Letter letter = letter_at(text);
        if (letter.width > width)
            break;
        width -= letter.width;
        text += letter.size;
    }
    return text;
}

/* What is left once at least `width` is dropped from the start. */
static const char *skip_width(const char *text, int width)
{
    while (*text && width > 0) {
        Letter letter = letter_at(text);
        width -= letter.width;
        text += letter.size;
    }
    return fitting_end(text, 0);
}

int draw_width(const char *text)
{
    int width = 0;
    while (*text) {
        Letter letter = letter_at(text);
        width += letter.width;
        text += letter.size;
    }
    return width;
}

Rect rect_take_top(Rect *rect, int height)
{
    Rect part = *rect;
    part.height = larger(0, smaller(height, rect->height));
    rect->y += part.height;
    rect->height -= part.height;
    return part;
}

Rect rect_take_bottom(Rect *rect, int height)
{
    Rect part = *rect;
    part.height = larger(0, smaller(height, rect->height));
    rect->height -= part.height;
    part.y += rect->height;
    return part;
}

Rect rect_take_left(Rect *rect, int width)
{
    Rect part = *rect;
    part.width = larger(0, smaller(width, rect->width));
    rect->x += part.width;
    rect->width -= part.width;
    return part;
}

bool rect_contains(Rect rect, int y, int x)
{
    return y >= rect.y && y < rect.y + rect.height && x >= rect.x && x < rect.x + rect.width;
}

Pen pen_at(Rect rect, int row)
{
    bool inside = row >= 0 && row < rect.height;
    return (Pen){.y = rect.y + row, .x = rect.x, .end = rect.x + (inside ? rect.width : 0)};
}

int pen_room(const Pen *pen)
{
    return larger(0, pen->end - pen->x);
}

Pen pen_take(Pen *pen, int width)
{
    Pen part = *pen;
    pen->x = part.end = pen->x + larger(0, smaller(width, pen_room(pen)));
    return part;
}

Pen pen_take_right(Pen *pen, int width)
{
    Pen part = *pen;
    pen->end = part.x = pen->end - larger(0, smaller(width, pen_room(pen)));
    return part;
}

/* Draws from `text` up to `end`, as far as there is room. */
static void put(Pen *pen, Style style, const char *text, const char *end)
{
    size_t match_size = pen->highlight ? strlen(pen->highlight) : 0;
    const char *match = match_size ? strcasestr(text, pen->highlight) : NULL;
    if (!pen_room(pen) || move(pen->y, pen->x) == ERR)
        return;
    while (text < end) {
        Letter letter = letter_at(text);
        if (letter.width > pen_room(pen))
            return;
        if (match && text >= match + match_size)
            match = strcasestr(text, pen->highlight);
        theme_use(match && text >= match ? STYLE_MATCH : pen->selected ? STYLE_SELECTED : style);
        addwstr(letter.shown);
        pen->x += letter.width;
        text += letter.size;
    }
}

static void put_all(Pen *pen, Style style, const char *text)
{
    put(pen, style, text, text + strlen(text));
}

void pen_text(Pen *pen, Style style, const char *text)
{
    const char *end = fitting_end(text, pen_room(pen));
    if (!*end) {
        put(pen, style, text, end);
        return;
    }
    put(pen, style, text, fitting_end(text, pen_room(pen) - 1));
    put_all(pen, style, theme_glyph(GLYPH_ELLIPSIS));
    pen_fill(pen, style, " ");
}

void pen_format(Pen *pen, Style style, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

void pen_text_at_end(Pen *pen, Style style, const char *text)
{
    Pen right = pen_take_right(pen, draw_width(text));
    pen_text(&right, style, text);
}

void pen_name(Pen *pen, Style style, const char *text)
{
    enum { LEAST_ROOM_FOR_TWO_ENDS = 16 };
    int width = draw_width(text), room = pen_room(pen);
    if (width <= room || room < LEAST_ROOM_FOR_TWO_ENDS) {
        pen_text(pen, style, text);
        return;
    }
    put(pen, style, text, fitting_end(text, room / 2));
    put_all(pen, style, theme_glyph(GLYPH_ELLIPSIS));
    put_all(pen, style, skip_width(text, width - pen_room(pen)));
}

void pen_scrolled(Pen *pen, Style style, const char *text, int columns)
{
    pen_text(pen, style, columns ? skip_width(text, columns) : text);
}

void pen_fill(Pen *pen, Style style, const char *glyph)
{
    Pen plain = *pen;
    plain.highlight = NULL;
    for (int room = pen_room(pen); room > 0; room--)
        put_all(&plain, style, glyph);
    pen->x = pen->end;
}

static void put_spaces(Pen *pen, Style style, int count)
{
    Pen spaces = pen_take(pen, count);
    pen_fill(&spaces, style, " ");
}

void pen_left(Pen *pen, Style style, int width, const char *text)
{
    Pen cell = pen_take(pen, width);
    pen_name(&cell, style, text);
    pen_fill(&cell, style, " ");
    put_spaces(pen, style, 1);
}

void pen_right(Pen *pen, Style style, int width, const char *text)
{
    Pen cell = pen_take(pen, width);
    cell.highlight = NULL;
    put_spaces(&cell, style, pen_room(&cell) - draw_width(text));
    pen_text(&cell, style, text);
    put_spaces(pen, style, 1);
}

void pen_bar(Pen *pen, Style style, int width, double fraction)
{
    if (width <= 0)
        return;
    Pen bar = pen_take(pen, width);
    int steps = larger(fraction > 0, (int)(fraction * width * BAR_STEPS + 0.5));
    bar.selected = false;
    bar.highlight = NULL;
    for (; steps > 0 && pen_room(&bar); steps -= BAR_STEPS)
        put_all(&bar, style, theme_bar_cell(smaller(steps, BAR_STEPS)));
    pen_take(pen, 1);
}

void pen_heading(Pen *pen, Style style, const char *title)
{
    pen_text(pen, STYLE_FAINT, theme_glyph(GLYPH_RULE));
    if (*title) {
        put_spaces(pen, STYLE_PLAIN, 1);
        pen_name(pen, style, title);
        put_spaces(pen, STYLE_PLAIN, 1);
    }
    pen_fill(pen, STYLE_FAINT, theme_glyph(GLYPH_RULE));
}

Rect draw_begin(void)
{
    erase();
    return (Rect){.height = LINES, .width = COLS};
}

void draw_divider(Rect column)
{
    for (int row = 0; row < column.height; row++) {
        Pen pen = pen_at(column, row);
        pen_text(&pen, STYLE_FAINT, theme_glyph(GLYPH_DIVIDER));
    }
}

static const char *line_end(const char *text, int width)
{
    const char *end = fitting_end(text, width), *newline = strchrnul(text, '\n');
    if (newline <= end)
        return newline;
    const char *space = memrchr(text, ' ', (size_t)(end - text) + 1);
    if (space && space > text)
        return space;
    return end > text ? end : text + letter_at(text).size;
}

int draw_paragraph(Rect rect, int skipped, Style style, const char *text)
{
    int count = 0;
    for (; *text; count++) {
        const char *end = line_end(text, rect.width);
        Pen pen = pen_at(rect, count - skipped);
        put(&pen, style, text, end);
        text = end + (*end == ' ' || *end == '\n');
    }
    return count;
}

void draw_notice(Rect rect, const char *text)
{
    enum { READABLE_WIDTH = 72 };
    int width = smaller(smaller(READABLE_WIDTH, draw_width(text)), larger(1, rect.width - 2));
    rect_take_left(&rect, (rect.width - width) / 2);
    rect = rect_take_left(&rect, width);
    int height = draw_paragraph((Rect){.width = width}, 0, STYLE_PLAIN, text);
    rect_take_top(&rect, (rect.height - height) / 3);
    draw_paragraph(rect, 0, STYLE_PLAIN, text);
}
