#include "tui/pager.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "tui/list.h"

enum { TERM_WIDTH = 16, LEAST_COLUMN_WIDTH = 58, MARGIN = 2 };

void pager_add_heading(Pager *pager, const char *title)
{
    VECTOR_PUSH(&pager->entries, (PagerEntry){xstrdup(title), NULL});
}

void pager_add(Pager *pager, const char *term, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    VECTOR_PUSH(&pager->entries, (PagerEntry){xstrdup(term), xstrdup(text)});
}

void pager_add_line(Pager *pager, const char *line)
{
    VECTOR_PUSH(&pager->entries, (PagerEntry){NULL, xstrdup(line)});
    pager->is_report = true;
}

void pager_close(Pager *pager)
{
    VECTOR_FOR_EACH (entry, &pager->entries) {
        free(entry->term);
        free(entry->text);
    }
    VECTOR_FREE(&pager->entries);
    *pager = (Pager){0};
}

static int draw_report_line(Rect column, int skipped, const char *line)
{
    int indent = (int)strspn(line, " ");
    rect_take_left(&column, indent);
    return larger(1, draw_paragraph(column, skipped, indent ? STYLE_PLAIN : STYLE_STRONG, line + indent));
}

/* Draws the lines from `top` on, and returns how many there are in all. */
static int draw_column(const Pager *pager, Rect column, int top)
{
    int line = 0;
    column.width = larger(0, column.width - MARGIN);
    VECTOR_FOR_EACH (entry, &pager->entries) {
        line += !entry->text && line;
        Pen pen = pen_at(column, line - top);
        if (!entry->text) {
            pen_heading(&pen, STYLE_STRONG, entry->term);
            line++;
            continue;
        }
        if (!entry->term) {
            line += draw_report_line(column, top - line, entry->text);
            continue;
        }
        pen_take(&pen, MARGIN);
        pen_text(&pen, STYLE_ACCENT, entry->term);
        Rect text = column;
        rect_take_left(&text, MARGIN + (*entry->term ? TERM_WIDTH : 0));
        line += larger(1, draw_paragraph(text, top - line, STYLE_PLAIN, entry->text));
    }
    return line;
}

void pager_draw(Pager *pager, Rect area)
{
    int columns = 1, lines = draw_column(pager, (Rect){.width = area.width}, 0);
    while (!pager->is_report && lines > columns * area.height &&
           area.width / (columns + 1) >= LEAST_COLUMN_WIDTH)
        lines = draw_column(pager, (Rect){.width = area.width / ++columns}, 0);
    /* Columns that scroll together are hard to read. */
    if (lines > columns * area.height) {
        columns = 1;
        lines = draw_column(pager, (Rect){.width = area.width}, 0);
    }
    pager->height = area.height;
    pager->line_count = columns == 1 ? (size_t)lines : 0;
    scroll_clamp(&pager->top, pager->line_count, area.height);
    scroll_draw_bar(area, pager->top, pager->line_count);
    Rect rest = area;
    for (int i = 0; i < columns; i++)
        draw_column(pager, rect_take_left(&rest, area.width / columns), (int)pager->top + i * area.height);
}

bool pager_act(Pager *pager, Action action)
{
    return scroll_act(&pager->top, pager->line_count, pager->height, action);
}
