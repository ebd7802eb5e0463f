/* What a view supplies. Its state starts as `state_size` zero bytes. */
#pragma once

#include "tui/explorer.h"
#include "tui/list.h"

typedef struct {
    const char *name;
    size_t state_size;

    /* Whether `update` looks at the profile as well as the query. It then runs under the recorder's lock. */
    bool reads_profile;

    /* Whether it has something to show when no sample is selected. */
    bool needs_no_samples;

    /* Rebuilds the rows. Whatever came from an earlier `generation` of the query is gone by now. */
    void (*update)(void *state, Explorer *explorer);
    void (*draw)(void *state, Explorer *explorer, Rect area);

    /* Returns whether the action was the view's. */
    bool (*act)(void *state, Explorer *explorer, Action action);

    /* A repeated click counts as Enter. */
    Click (*click)(void *state, Explorer *explorer, int y, int x);
    void (*deinit)(void *state);

    /* These may be NULL. */
    void (*arrive)(void *state, Explorer *explorer);             /* the user came here; `update` follows */
    Key (*subject)(const void *state, const Explorer *explorer); /* the selected function, or 0 */
    const char *(*why_absent)(const Explorer *explorer);         /* NULL if the view can be shown */
} View;

extern const View stacks_view, functions_view, flame_view, threads_view, source_view, calls_view, output_view;

const View *view_get(ViewId id);
const char *view_why_absent(ViewId id, const Explorer *explorer);
