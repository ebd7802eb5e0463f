/* The views, for the table in tui.c. Each is in its view_NAME.c. */
#pragma once

#include "tui/explorer.h"

extern const View stacks_view, functions_view, flame_view, threads_view, source_view, calls_view, output_view,
    objects_view, timeline_view;
