/* The whole screen: header, tabs, view and footer. */
#pragma once

#include "tui/explorer.h"

/* A tab, the findings or a hint in the footer, which can be clicked. */
typedef struct {
    Rect area;
    Action action;
} Hotspot;

typedef VECTOR(Hotspot) Hotspots;

void screen_draw(Explorer *explorer, Hotspots *hotspots);
