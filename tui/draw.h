/* Drawing text into the screen's buffer. Nothing here writes to the terminal, or outside its rectangle.
 * Text is UTF-8 whatever the locale; a character that the terminal cannot show is drawn as an escape. */
#pragma once

#include "tui/theme.h"

typedef struct {
    int y, x, height, width;
} Rect;

/* A place on one line, which moves right as it writes. */
typedef struct {
    int y, x, end;
    bool selected;         /* overrides every style */
    const char *highlight; /* text to mark wherever it occurs, or NULL */
} Pen;

static inline int smaller(int a, int b)
{
    return a < b ? a : b;
}

static inline int larger(int a, int b)
{
    return a > b ? a : b;
}

/* Each cuts a part off `rect` and returns it. */
Rect rect_take_top(Rect *rect, int height);
Rect rect_take_bottom(Rect *rect, int height);
Rect rect_take_left(Rect *rect, int width);
bool rect_contains(Rect rect, int y, int x);

Rect draw_begin(void); /* clears the screen, and returns all of it */
int draw_width(const char *text);
void draw_divider(Rect column);

/* Wraps at spaces and newlines, and returns the number of lines needed. The first `skipped` are not drawn. */
int draw_paragraph(Rect rect, int skipped, Style style, const char *text);

/* A paragraph in the middle of an otherwise empty area. */
void draw_notice(Rect rect, const char *text);

/* A pen past the rectangle's last row has no room. */
Pen pen_at(Rect rect, int row);
int pen_room(const Pen *pen);

/* Each hands over a part of the line, and leaves `pen` the rest. */
Pen pen_take(Pen *pen, int width);
Pen pen_take_right(Pen *pen, int width);

/* Text that does not fit ends in an ellipsis. */
void pen_text(Pen *pen, Style style, const char *text);
void pen_format(Pen *pen, Style style, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* At the right end of the line, and leaves `pen` what is before it. */
void pen_text_at_end(Pen *pen, Style style, const char *text);

/* Gives up the middle of text that does not fit, as both ends of a long name or path tell something. */
void pen_name(Pen *pen, Style style, const char *text);

/* Leaves out the first `columns`, for scrolling sideways. */
void pen_scrolled(Pen *pen, Style style, const char *text, int columns);

/* Columns of a table; each is followed by a space. */
void pen_left(Pen *pen, Style style, int width, const char *text);
void pen_right(Pen *pen, Style style, int width, const char *text);
void pen_bar(Pen *pen, Style style, int width, double fraction);

void pen_fill(Pen *pen, Style style, const char *glyph); /* to the end of the line */

/* A rule across the line, with a title near its left end. */
void pen_heading(Pen *pen, Style style, const char *title);
