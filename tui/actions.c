#include "tui/actions.h"

#include "base/alloc.h"
#include "tui/help.h"
#include "tui/question.h"
#include "tui/why.h"

enum { WHEEL_STEP = 3 };

static void cycle_states(Explorer *explorer)
{
    static const struct {
        unsigned states;
        CpuUse cpu;
    } order[] = {{0, CPU_UNKNOWN},
                 {1U << STATE_RUNNING, CPU_UNKNOWN},
                 {1U << STATE_WAITING, CPU_UNKNOWN},
                 {1U << STATE_DISK, CPU_UNKNOWN},
                 {1U << STATE_RUNNING, CPU_HAD},
                 {1U << STATE_RUNNING, CPU_QUEUED}};
    Selection *selection = &explorer->selection;
    size_t next = 0;
    for (size_t i = 0; i + 1 < COUNT_OF(order); i++)
        if (selection->states == order[i].states && selection->cpu == order[i].cpu)
            next = i + 1;
    selection->states = order[next].states;
    selection->cpu = order[next].cpu;
}

static void cycle_gil(Explorer *explorer)
{
    if (explorer->status.gil.kind == GIL_PRESENT || explorer->selection.gil)
        explorer->selection.gil = (explorer->selection.gil + 1) % GIL_ROLE_COUNT;
    else
        explorer_tell(explorer, "This profile knows of no GIL.");
}

static void cycle_window(Explorer *explorer)
{
    static const int64_t order[] = {3 * SECOND, 10 * SECOND, 30 * SECOND};
    int64_t next = 0;
    for (size_t i = COUNT_OF(order); i--;)
        if (order[i] > -explorer->selection.range.since)
            next = order[i];
    explorer->selection.range = (TimeRange){.since = -next};
}

static void clear_filters(Explorer *explorer)
{
    explorer->selection =
        (Selection){.tasks = explorer->selection.tasks,
                    .splits = explorer->options->report.selection.splits & ~(unsigned)BY_OBJECT};
    explorer->search[0] = '\0';
    explorer->place.library = explorer->place.only_thread = explorer->place.only_process = 0;
    explorer->place.only_object = 0;
    place_leave_holders(&explorer->place);
}

/* Returns whether `action` is one that changes the selection. */
static bool change_selection(Explorer *explorer, Action action)
{
    Selection *selection = &explorer->selection;
    switch (action) {
    case ACTION_STATE:
        cycle_states(explorer);
        return true;
    case ACTION_GIL:
        cycle_gil(explorer);
        return true;
    case ACTION_FRAMES:
        selection->frames = (selection->frames + 1) % (FRAMES_PYTHON + 1);
        explorer->place.waiter = (Waiter){0}; /* its frames read differently now */
        return true;
    case ACTION_LINES:
        selection->lines = !selection->lines;
        explorer->place.waiter = (Waiter){0};
        return true;
    case ACTION_IDLE:
        selection->no_idle = !selection->no_idle;
        explorer->chose_idle = true;
        if (explorer->place.view == VIEW_THREADS || explorer->place.view == VIEW_TIMELINE)
            explorer_tell(explorer, "The other views now %s idle %ss.", selection->no_idle ? "hide" : "show",
                          track_noun(selection->tasks));
        return true;
    case ACTION_BLAME:
        selection->blame = !explorer->applied.blame;
        place_leave_holders(&explorer->place);
        return true;
    case ACTION_CLEAR:
        clear_filters(explorer);
        return true;
    default:
        return false;
    }
}

static void control_recording(Explorer *explorer, Action action)
{
    const Status *status = &explorer->status;
    if (!status->live)
        explorer_tell(explorer, "That key is for a running target; this is a saved profile.");
    else if (action == ACTION_WINDOW)
        cycle_window(explorer);
    else if (action == ACTION_FREEZE && (explorer->frozen || status_is_recording(status)))
        explorer_set_frozen(explorer, !explorer->frozen);
    else if (!status_is_recording(status))
        explorer_tell(explorer, "The sampling is over.");
    else if (action == ACTION_PAUSE)
        recorder_set_paused(explorer->options->recorder, status->state != RECORDER_PAUSED);
    else
        question_ask_reset(explorer);
    explorer->query_is_stale = status->live;
}

static void switch_tracks(Explorer *explorer)
{
    const Recorder *recorder = explorer->options->recorder;
    bool is_recording = status_is_recording(&explorer->status);
    if (explorer->selection.tasks || explorer->status.has_tasks ||
        (is_recording && recorder_samples_tasks(recorder)))
        explorer_show_tasks(explorer, !explorer->selection.tasks);
    else if (is_recording)
        question_ask_tasks(explorer);
    else
        explorer_tell(explorer, "This profile has no tasks. They are recorded with --tasks.");
}

static void escape(Explorer *explorer)
{
    ViewPlace place = explorer->place;
    if (*explorer->search) {
        explorer->search[0] = '\0';
        explorer_search_changed(explorer);
    } else if (place.library && place.view == VIEW_FUNCTIONS) {
        place.library = 0;
        explorer_go(explorer, &place);
    } else if (place.blames) {
        place.row = place.waiter.path;
        place_leave_holders(&place);
        explorer_go(explorer, &place);
    } else if (place.only_object) {
        place.only_object = 0;
        explorer_go(explorer, &place);
    } else if (place.only_thread || place.only_process) {
        place.only_thread = place.only_process = 0;
        explorer_go(explorer, &place);
    } else if (range_is_set(explorer->selection.range)) {
        explorer->selection.range = (TimeRange){0};
        explorer->query_is_stale = true;
    }
}

static void step_view(Explorer *explorer, int step)
{
    ViewId view = explorer->place.view;
    do
        view = (view + VIEW_COUNT + step) % VIEW_COUNT;
    while (explorer_why_absent(explorer, view));
    explorer_show_view(explorer, view);
}

static void show_view(Explorer *explorer, ViewId view)
{
    const char *why_absent = explorer_why_absent(explorer, view);
    if (why_absent)
        explorer_tell(explorer, "%s", why_absent);
    else
        explorer_show_view(explorer, view);
}

static void act_everywhere(Explorer *explorer, Action action)
{
    switch (action) {
    case ACTION_SEARCH:
        question_ask_search(explorer);
        break;
    case ACTION_FOCUS:
        question_ask_focus(explorer);
        break;
    case ACTION_IGNORE:
        question_ask_ignore(explorer);
        break;
    case ACTION_SAVE:
        question_ask_save(explorer);
        break;
    case ACTION_TASKS:
        switch_tracks(explorer);
        break;
    case ACTION_PAUSE:
    case ACTION_FREEZE:
    case ACTION_WINDOW:
    case ACTION_RESET:
        control_recording(explorer, action);
        break;
    case ACTION_BACK:
    case ACTION_FORWARD:
        if (!explorer_retrace(explorer, action == ACTION_FORWARD))
            explorer_tell(explorer, "There is nowhere to go %s to.",
                          action == ACTION_BACK ? "back" : "forward");
        break;
    case ACTION_NEXT_VIEW:
    case ACTION_PREVIOUS_VIEW:
        step_view(explorer, action == ACTION_NEXT_VIEW ? 1 : -1);
        break;
    case ACTION_ESCAPE:
        escape(explorer);
        break;
    case ACTION_HELP:
        help_open_keys(explorer);
        break;
    case ACTION_EXPLAIN:
        why_open_page(explorer);
        break;
    case ACTION_NOTES:
        help_open_notes(explorer);
        break;
    case ACTION_REDRAW:
        terminal_invalidate();
        break;
    case ACTION_QUIT:
        explorer->quitting = true;
        break;
    default:
        if (action >= ACTION_SHOW_VIEW)
            show_view(explorer, (ViewId)(action - ACTION_SHOW_VIEW));
        else if (change_selection(explorer, action))
            explorer->query_is_stale = true;
    }
}

/* Returns whether that is all there is to do. Most keys close the page and then do their job. */
static bool act_on_page(Explorer *explorer, Action action)
{
    if (!action || action == ACTION_LEFT || action == ACTION_RIGHT || pager_act(&explorer->pager, action))
        return true;
    Action opener = explorer->pager.is_report ? ACTION_EXPLAIN : ACTION_HELP;
    if (action != ACTION_REDRAW)
        pager_close(&explorer->pager);
    return action == ACTION_ESCAPE || action == ACTION_QUIT || action == ACTION_ENTER || action == opener;
}

static void act(Explorer *explorer, Action action)
{
    ViewId view = explorer->place.view;
    if (pager_is_open(&explorer->pager) && act_on_page(explorer, action))
        return;
    if (explorer->views[view]->act(explorer->view_states[view], explorer, action))
        explorer->view_was_used = view == explorer->place.view;
    else
        act_everywhere(explorer, action);
}

static void press(Explorer *explorer, uint32_t key)
{
    if (!explorer->question || !question_press(explorer, key))
        act(explorer, keys_action(explorer->place.view, key));
}

static void click(Explorer *explorer, const Hotspots *hotspots, int y, int x)
{
    VECTOR_FOR_EACH (spot, hotspots)
        if (rect_contains(spot->area, y, x)) {
            act(explorer, spot->action);
            return;
        }
    ViewId view = explorer->place.view;
    if (pager_is_open(&explorer->pager))
        return;
    Click result = explorer->views[view]->click(explorer->view_states[view], explorer, y, x);
    explorer->view_was_used |= result != CLICK_MISSED;
    if (result == CLICK_REPEATED)
        act(explorer, ACTION_ENTER);
}

static void drag(Explorer *explorer, const Input *input)
{
    ViewId view = explorer->place.view;
    if (explorer->views[view]->drag && !explorer->question && !pager_is_open(&explorer->pager))
        explorer->views[view]->drag(explorer->view_states[view], explorer, input->x,
                                    input->key == PRESS_RELEASE);
}

void actions_take(Explorer *explorer, const Hotspots *hotspots, const Input *input)
{
    if (input->key == PRESS_DRAG || input->key == PRESS_RELEASE) {
        drag(explorer, input);
        return;
    }
    explorer->message[0] = '\0';
    if (input->key == PRESS_WHEEL_UP || input->key == PRESS_WHEEL_DOWN) {
        for (int i = 0; i < WHEEL_STEP; i++)
            act(explorer, input->key == PRESS_WHEEL_UP ? ACTION_UP : ACTION_DOWN);
    } else if (input->key != PRESS_CLICK) {
        press(explorer, input->key);
    } else if (!explorer->question) {
        click(explorer, hotspots, input->y, input->x);
    }
}
