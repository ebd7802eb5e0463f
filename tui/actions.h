/* What keys and clicks do. */
#pragma once

#include "tui/screen.h"

void actions_take(Explorer *explorer, const Hotspots *hotspots, const Input *input);
