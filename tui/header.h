/* The lines above the view. Each function takes the rows that it uses from the top of `screen`. */
#pragma once

#include "tui/explorer.h"

void header_draw(const Explorer *explorer, Rect *screen);

/* The active filters go in what is left of the line of `tabs` if they fit, or else below it. */
void header_draw_filters(const Explorer *explorer, Pen *tabs, Rect *screen);
