/* The key table. Dispatch, the footer and the help are all made from it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    VIEW_STACKS,
    VIEW_FUNCTIONS,
    VIEW_FLAME,
    VIEW_THREADS,
    VIEW_SOURCE,
    VIEW_CALLS,
    VIEW_OUTPUT,
    VIEW_OBJECTS,
    VIEW_TIMELINE,
    VIEW_COUNT
} ViewId;

typedef enum {
    ACTION_NONE,
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_ENTER,
    ACTION_ESCAPE,
    ACTION_MORE,
    ACTION_LESS,
    ACTION_FOLD,
    ACTION_SORT,
    ACTION_GROUP,
    ACTION_INVERT,
    ACTION_HOLDER,
    ACTION_MARK,
    ACTION_NEXT_STALL,
    ACTION_PREVIOUS_STALL,
    ACTION_EARLIER,
    ACTION_LATER,
    ACTION_EARLIEST,
    ACTION_LATEST,
    ACTION_FIT,
    ACTION_RESTRICT,
    ACTION_EXPLAIN,
    ACTION_IDLE,
    ACTION_BLAME,
    ACTION_TASKS,
    ACTION_SEARCH,
    ACTION_NEXT_MATCH,
    ACTION_PREVIOUS_MATCH,
    ACTION_FOCUS,
    ACTION_IGNORE,
    ACTION_STATE,
    ACTION_GIL,
    ACTION_FRAMES,
    ACTION_LINES,
    ACTION_WINDOW,
    ACTION_CLEAR,
    ACTION_PAUSE,
    ACTION_FREEZE,
    ACTION_RESET,
    ACTION_SAVE,
    ACTION_BACK,
    ACTION_FORWARD,
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_NOTES,
    ACTION_HELP,
    ACTION_REDRAW,
    ACTION_QUIT,
    ACTION_SHOW_VIEW, /* plus a ViewId */
} Action;

enum { KEYS_PER_BINDING = 2 };

/* How much the footer needs a hint. */
typedef enum { HINT_NONE, HINT_EXTRA, HINT_MAIN, HINT_VITAL } HintNeed;

typedef struct {
    uint32_t keys[KEYS_PER_BINDING];
    Action action;
    HintNeed need;
    const char *hint; /* a word for the footer */
    const char *help;
} Binding;

/* What a group of keys needs in order to mean something. */
enum { KEYS_EVERYWHERE = VIEW_COUNT, KEYS_WHILE_LIVE };

typedef struct {
    const char *title;
    int scope; /* a ViewId, or one of the above */
    const Binding *bindings;
    size_t count;
} KeyGroup;

typedef struct {
    char text[32];
} KeyName;

/* NULL past the last. The groups of single views come first, and win. */
const KeyGroup *keys_group(size_t index);

Action keys_action(ViewId view, uint32_t key);
KeyName keys_name(uint32_t key);
