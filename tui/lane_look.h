/* How a lane looks: its name, its cells, and the legend that explains them. */
#pragma once

#include "tui/explorer.h"
#include "tui/lane_table.h"

typedef struct {
    Glyph glyph;
    Style style;
    const char *word;
} ShadeLook;

const ShadeLook *lane_look_of(Shade shade);

/* "worker-1 (4711)", or for a group "worker-* (8 threads)". */
void lane_look_title(const LaneRow *row, bool of_tasks, char title[LABEL_SIZE]);

/* `indent` is for the mark of a row that can be opened, if the table has any. */
int lane_look_name_width(const LaneRow *row, bool indent);
void lane_look_draw_name(Pen *pen, const LaneRow *row, bool indent, int width);

/* `marks` are as for a ruler. With `fades`, what lies outside the range is faint. `cursor` may be -1. */
void lane_look_draw_cells(Pen *pen, const uint8_t *cells, const uint8_t *marks, int count, bool fades,
                          int cursor);

/* `shades` has a bit for each Shade on the screen, and `marks` all of the ruler's. */
void lane_look_draw_legend(Pen pen, unsigned shades, unsigned marks);
