/* A scrolling list whose selection stays on its item when the rows are replaced. Until the user chooses a
 * row, the selection stays at the top. All zeros is an empty list. */
#pragma once

#include "base/vector.h"
#include "tui/draw.h"
#include "tui/keys.h"

typedef struct {
    uint64_t key; /* what the row stands for: the same from one filling to the next */
    size_t index; /* where its owner keeps the rest */
} ListRow;

typedef struct {
    VECTOR(ListRow) rows;
    size_t cursor, top;
    uint64_t chosen; /* remembered even while no row has it */
    bool has_chosen;
    bool centre; /* asks the next drawing to put the selection in the middle */
    Rect area;   /* where it was last drawn */
} List;

void list_deinit(List *list);

/* To replace the rows: clear, add each, then settle. */
void list_clear(List *list);
void list_add(List *list, uint64_t key, size_t index);
void list_settle(List *list);

const ListRow *list_selected(const List *list); /* NULL if it is empty */
void list_select(List *list, size_t position);
void list_choose(List *list, uint64_t key); /* the row may be added later */
uint64_t list_choice(const List *list);     /* 0 if there is none */
void list_forget_choice(List *list);

/* Returns whether `action` is a movement. */
bool list_act(List *list, Action action);

typedef enum { CLICK_MISSED, CLICK_SELECTED, CLICK_REPEATED } Click;

Click list_click(List *list, int y, int x);

/* The pen is past the cursor's column, and `selected` for the selected row of an active list. */
typedef void DrawRow(void *context, Pen *pen, size_t index);

void list_draw(List *list, Rect area, bool active, DrawRow *draw_row, void *context);

/* A pen for the line above the rows, which starts and ends where theirs do. */
Pen list_title_pen(Rect line);

/* For text that scrolls without a selection. Returns whether `action` is a movement. */
bool scroll_act(size_t *top, size_t count, int height, Action action);
bool scroll_sideways(int *columns, Action action);
void scroll_clamp(size_t *top, size_t count, int height);
void scroll_draw_bar(Rect area, size_t top, size_t count);
