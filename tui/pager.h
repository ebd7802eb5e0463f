/* A page of terms and their explanations, which scrolls, and flows into columns on a wide screen. All zeros
 * is a closed one. */
#pragma once

#include "base/vector.h"
#include "tui/draw.h"
#include "tui/keys.h"

typedef struct {
    char *term; /* NULL for a line of a report */
    char *text; /* NULL for a heading */
} PagerEntry;

typedef struct {
    VECTOR(PagerEntry) entries;
    size_t top, line_count;
    int height;
    bool is_report; /* so it keeps to one column */
} Pager;

/* These copy their text. */
void pager_add_heading(Pager *pager, const char *title);
void pager_add(Pager *pager, const char *term, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* A line of a report, which keeps its indent when it wraps. One without an indent stands out. */
void pager_add_line(Pager *pager, const char *line);

void pager_close(Pager *pager);
void pager_draw(Pager *pager, Rect area);

/* Returns whether `action` is a movement. */
bool pager_act(Pager *pager, Action action);

static inline bool pager_has_more(const Pager *pager)
{
    return pager->top + (size_t)pager->height < pager->line_count;
}

static inline bool pager_is_open(const Pager *pager)
{
    return pager->entries.count > 0;
}
