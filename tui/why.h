/* The findings on the screen: the top ones above the stacks, and all of them on a page. */
#pragma once

#include "tui/explorer.h"

/* Takes the rows that it uses from the top of `screen`, and returns them. */
Rect why_draw_top(const Explorer *explorer, Rect *screen);

void why_open_page(Explorer *explorer);
