/* What the views share: the data on show, the filters, and where the user is and has been.
 *
 * Only syncing, freezing and saving take the recorder's lock. Keys and drawing work on what the last sync
 * left, so neither waits for the recorder, and a blocked terminal never holds it up. */
#pragma once

#include "query/query.h"
#include "tui/list.h"
#include "tui/options.h"
#include "tui/pager.h"
#include "tui/prompt.h"
#include "tui/status.h"
#include "tui/summary.h"
#include "tui/waiter.h"

enum { LABEL_SIZE = 256 };

/* What back and forward return to. */
typedef struct {
    ViewId view;
    Key subject;        /* the function that Functions and Source show, or 0 */
    bool followed;      /* the user came to `subject` by Enter */
    int row_kind;       /* of Functions: a RowKind */
    int pane;           /* of Functions */
    Key library;        /* Functions lists only what is in it, or 0 */
    Key row;            /* for Stacks or Threads to select on arrival, or 0 */
    bool starts_at_top; /* or for Stacks to forget its selection on arrival */
    Waiter waiter;      /* Stacks lists only what holds it up */
    bool blames;        /* the user came to see holders, so stacks go on into theirs */
    uint64_t only_thread, only_process, only_object;
    char library_label[LABEL_SIZE], only_label[LABEL_SIZE], object_label[LABEL_SIZE],
        waiter_label[LABEL_SIZE];
} ViewPlace;

typedef struct Explorer Explorer;
typedef struct Question Question;

/* What a view supplies. Its state starts as `state_size` zero bytes. */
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
    Key (*chosen_row)(const void *state);                        /* to come back to, or 0 */
    const char *(*why_absent)(const Explorer *explorer);         /* NULL if the view can be shown */

    /* The mouse moved with its button down, or the button was released. */
    void (*drag)(void *state, Explorer *explorer, int x, bool released);

    /* For one that `reads_profile`: whether it can do so now without an update of the query. */
    bool (*can_read)(const Query *query);
} View;

struct Explorer {
    const TuiOptions *options;
    Status status;
    Summary summary;
    Query *query;
    uint64_t generation; /* counts the query's updates */
    Profile *frozen;     /* the snapshot on show while the display is frozen */

    Selection selection; /* as the user set it; its patterns may point into the arrays below */
    char focus[PROMPT_SIZE], ignore[PROMPT_SIZE], search[PROMPT_SIZE];
    Selection applied;
    bool summary_is_stale, query_is_stale, rows_are_stale; /* each implies those after it */

    bool chose_idle;      /* `selection.no_idle` is the user's wish, and holds even if it leaves nothing */
    bool shows_only_idle; /* it is not, and was set aside for that reason */

    int64_t answer_by; /* while a key is being answered, a CPU time of this thread; or 0 */
    bool unfinished;   /* the view left a part out to answer in time */

    ViewPlace place;
    VECTOR(ViewPlace) past, future;
    const View *const *views; /* by ViewId */
    void *view_states[VIEW_COUNT];
    bool view_was_used; /* since the user came to it */

    Pager pager;              /* covers the view while it has lines */
    const Question *question; /* is being answered in `prompt`, or NULL */
    Prompt prompt;
    const Format *save_format; /* NULL to go by the file's name */

    char message[2 * sizeof(Error)]; /* replaces the footer until the next key */
    bool message_is_error;
    bool quitting;
};

void explorer_init(Explorer *explorer, const TuiOptions *options, const View *const *views);
void explorer_deinit(Explorer *explorer);

/* Brings the query, the status and the current view up to date, as far as they are marked stale. */
void explorer_sync(Explorer *explorer);

/* Whether a view should leave out a costly part for now. If so, it is updated and drawn again in full
 * straight after the screen is sent, and before any other key. */
bool explorer_is_late(Explorer *explorer);

void explorer_show_tasks(Explorer *explorer, bool tasks);
void explorer_search_changed(Explorer *explorer);
void explorer_set_frozen(Explorer *explorer, bool frozen);

/* Writes the profile on show, and tells the user how that went. */
void explorer_save(Explorer *explorer, const char *path, const Format *format);

/* The report of --format=why on the threads and the window on show, for the caller to free. */
char *explorer_explain(const Explorer *explorer);

/* Why the view cannot be shown, or NULL if it can. */
const char *explorer_why_absent(const Explorer *explorer, ViewId view);
void explorer_show_view(Explorer *explorer, ViewId view);

/* Goes to `place`, so that `explorer_retrace` can come back. */
void explorer_go(Explorer *explorer, const ViewPlace *place);
void explorer_open_function(Explorer *explorer, Key function);
bool explorer_retrace(Explorer *explorer, bool forward);

/* Goes back to plain stacks from those of holders. */
static inline void place_leave_holders(ViewPlace *place)
{
    place->waiter = (Waiter){0};
    place->blames = false;
}

void explorer_tell(Explorer *explorer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void explorer_complain(Explorer *explorer, const Error *error);
