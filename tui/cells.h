/* The parts of rows and panes that several views share. */
#pragma once

#include "query/query.h"
#include "tui/draw.h"
#include "tui/figure.h"

enum { MARK_WIDTH = 8, CHANGE_WIDTH = 7, BREAKDOWN_SIZE = 160 };

/* What most of some samples were doing. */
typedef struct {
    const char *word;
    Style style;
} Mark;

Mark cells_mark(const Tally *tally);

/* ", running 60.0%, waiting 40.0%": the states and GIL roles that the samples have. */
void cells_breakdown(const Tally *tally, char text[BREAKDOWN_SIZE]);

/* A share of the selected samples; faint if it is none. */
void cells_share(Pen *pen, const Query *query, uint64_t count);

/* How many threads those samples stand for, on average. Nothing if the profile has no ticks. */
void cells_threads(Pen *pen, const Query *query, uint64_t count);
void cells_threads_title(Pen *pen, const Query *query);

/* The same for a sentence: " (7.0 threads)", or "". */
Figure cells_threads_aside(const Query *query, uint64_t count);

/* Nothing without a baseline. */
void cells_change(Pen *pen, const Query *query, uint64_t count, uint64_t baseline);
void cells_change_title(Pen *pen, const Query *query);

/* How wide a bar can be in a row of this width. */
int cells_bar_width(int row_width);

/* Leaf first, joined by ":". What does not fit at the root end is counted. */
void cells_stack(Pen *pen, const Query *query, const ItemId *items, size_t depth);

/* Every frame of a stack: one a line if they fit, or else flowing. Scrolls to `marked`, which may be past
 * the last. */
void cells_full_stack(Rect area, const Query *query, const ItemId *items, size_t depth, size_t marked,
                      const char *highlight);

/* Splits off, below or beside a list of `row_count` rows, the pane for the selected stack. It grows for
 * a stack that needs `lines`. */
Rect cells_take_stack_pane(Rect *area, size_t row_count, int lines);

/* The fewest lines in which cells_full_stack can show it all. */
int cells_stack_lines(int width, const Query *query, const ItemId *items, size_t depth);
