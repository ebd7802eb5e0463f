#include "tui/view.h"

static const View *const views[VIEW_COUNT] = {
    [VIEW_STACKS] = &stacks_view,   [VIEW_FUNCTIONS] = &functions_view, [VIEW_FLAME] = &flame_view,
    [VIEW_THREADS] = &threads_view, [VIEW_SOURCE] = &source_view,       [VIEW_CALLS] = &calls_view,
    [VIEW_OUTPUT] = &output_view,
};

const View *view_get(ViewId id)
{
    return views[id];
}

const char *view_why_absent(ViewId id, const Explorer *explorer)
{
    return views[id]->why_absent ? views[id]->why_absent(explorer) : NULL;
}
