#include "tui/explorer.h"

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "formats/output.h"
#include "query/rank.h"
#include "tui/figure.h"

enum { LONGEST_HISTORY = 256 };

/* A snapshot shares tables with the live profile, so it too is read under the lock. */
static const Profile *hold_profile(const Explorer *explorer)
{
    Recorder *recorder = explorer->options->recorder;
    const Profile *profile = recorder ? recorder_lock(recorder) : explorer->options->report.profile;
    return explorer->frozen ? explorer->frozen : profile;
}

static void release_profile(const Explorer *explorer)
{
    if (explorer->options->recorder)
        recorder_unlock(explorer->options->recorder);
}

void explorer_init(Explorer *explorer, const TuiOptions *options, const View *const *views)
{
    *explorer = (Explorer){
        .options = options, .views = views, .selection = options->report.selection, .summary_is_stale = true};
    explorer->chose_idle = explorer->selection.no_idle;
    explorer->selection.no_idle = true;
    for (ViewId id = 0; id < VIEW_COUNT; id++)
        explorer->view_states[id] = xcalloc(1, explorer->views[id]->state_size);
}

static void drop_query(Explorer *explorer)
{
    query_destroy(explorer->query);
    explorer->query = NULL;
    explorer->summary_is_stale = true;
}

void explorer_deinit(Explorer *explorer)
{
    for (ViewId id = 0; id < VIEW_COUNT; id++) {
        explorer->views[id]->deinit(explorer->view_states[id]);
        free(explorer->view_states[id]);
    }
    explorer_set_frozen(explorer, false);
    drop_query(explorer);
    status_deinit(&explorer->status);
    summary_deinit(&explorer->summary);
    pager_close(&explorer->pager);
    VECTOR_FREE(&explorer->past);
    VECTOR_FREE(&explorer->future);
}

static Selection selection_on_show(const Explorer *explorer)
{
    const ViewPlace *place = &explorer->place;
    Selection selection = explorer->selection;
    selection.only_thread = place->only_thread;
    selection.only_process = place->only_process;
    selection.only_object = place->only_object;
    selection.blame |= place->blames;
    /* Cut stacks would hide callers and give wrong totals, or hide whom a holder holds up. */
    if (place->view != VIEW_STACKS || place->waiter.depth)
        selection.depth = 0;
    if (place->view == VIEW_THREADS || place->view == VIEW_TIMELINE)
        selection.no_idle = false;
    if (place->view == VIEW_FUNCTIONS)
        selection.lines = false;
    if (place->view == VIEW_FUNCTIONS && place->row_kind == ROWS_PROCESSES)
        selection.splits = BY_PROCESS;
    return selection;
}

static bool differ_by_place(const Selection *a, const Selection *b)
{
    return a->depth != b->depth || a->lines != b->lines || a->splits != b->splits ||
           a->only_object != b->only_object || a->blame != b->blame || a->no_idle != b->no_idle;
}

/* Findings go by these, and by no other filter. */
static bool differ_in_scope(const Selection *a, const Selection *b)
{
    return a->only_thread != b->only_thread || a->only_process != b->only_process || a->thread != b->thread ||
           a->range.since != b->range.since || a->range.until != b->range.until;
}

static void update_query(Explorer *explorer, const Profile *profile, const Selection *selection)
{
    if (!explorer->query)
        explorer->query = query_create(profile, explorer->options->report.baseline);
    Query *query = explorer->query;
    query->hurried = true;
    query_update(query, selection);
    explorer->applied = *selection;
    /* Idle threads say more than an empty screen does. */
    explorer->shows_only_idle = !query->total.count && query->idle && !explorer->chose_idle;
    if (explorer->shows_only_idle) {
        explorer->applied.no_idle = false;
        query_update(query, &explorer->applied);
    }
    explorer->generation++;
    status_read_profile(&explorer->status, profile, query, selection);
}

/* A key never waits for it: its screen is sent first. */
static void update_summary(Explorer *explorer)
{
    if (explorer->answer_by) {
        explorer->unfinished = true;
        return;
    }
    summary_read(&explorer->summary, explorer->query, explorer->status.process_entries > 1);
    explorer->summary_is_stale = false;
}

void explorer_sync(Explorer *explorer)
{
    const View *view = explorer->views[explorer->place.view];
    Selection selection = selection_on_show(explorer);
    Selection asked = explorer->applied;
    asked.no_idle |= explorer->shows_only_idle;
    explorer->summary_is_stale |= differ_in_scope(&selection, &asked);
    bool requery =
        explorer->summary_is_stale || explorer->query_is_stale || differ_by_place(&selection, &asked);
    status_read_recorder(&explorer->status, explorer->options->recorder);
    if (requery || (explorer->rows_are_stale && view->reads_profile)) {
        const Profile *profile = hold_profile(explorer);
        /* As a rule the profile is read only straight after an update of the query, so that the two agree. */
        if (requery || !view->can_read || !view->can_read(explorer->query))
            update_query(explorer, profile, &selection);
        if (explorer->summary_is_stale)
            update_summary(explorer);
        if (view->reads_profile)
            view->update(explorer->view_states[explorer->place.view], explorer);
        release_profile(explorer);
    }
    if (!view->reads_profile && (requery || explorer->rows_are_stale))
        view->update(explorer->view_states[explorer->place.view], explorer);
    explorer->query_is_stale = explorer->rows_are_stale = false;
}

bool explorer_is_late(Explorer *explorer)
{
    explorer->unfinished |= explorer->answer_by && clock_read(CLOCK_THREAD_CPUTIME_ID) > explorer->answer_by;
    return explorer->unfinished;
}

/* A restriction to one thread, or the way back to one, means nothing among tasks. */
void explorer_show_tasks(Explorer *explorer, bool tasks)
{
    explorer->selection.tasks = tasks;
    explorer->selection.thread = NULL;
    explorer->place.only_thread = explorer->place.only_object = 0;
    explorer->past.count = explorer->future.count = 0;
    place_leave_holders(&explorer->place);
    explorer->summary_is_stale = true;
}

void explorer_search_changed(Explorer *explorer)
{
    /* A view that can read without an update of the query lists its rows only after one. */
    explorer->query_is_stale |= explorer->views[explorer->place.view]->can_read != NULL;
    explorer->rows_are_stale = true;
}

void explorer_set_frozen(Explorer *explorer, bool frozen)
{
    if (frozen == (explorer->frozen != NULL))
        return;
    drop_query(explorer);
    const Profile *profile = hold_profile(explorer);
    profile_destroy(explorer->frozen);
    explorer->frozen = frozen ? profile_snapshot(profile) : NULL;
    release_profile(explorer);
}

static bool render(const Explorer *explorer, Output *output, const Format *format, Error *error)
{
    Report report = explorer->options->report;
    report.top = 0;
    /* The saved form has every sample, and is filtered when it is opened. */
    report.selection =
        format == format_named("pprof") ? (Selection){.tasks = explorer->applied.tasks} : explorer->applied;
    report.selection.no_idle &= explorer->query->idle > 0; /* or the report would name a filter not on show */
    if (!format->compares)
        report.baseline = NULL;
    report.profile = hold_profile(explorer);
    Profile *excerpt = NULL;
    bool rendered = report_narrow(&report, &excerpt, error) && output_render(output, &report, NULL, error);
    profile_destroy(excerpt);
    release_profile(explorer);
    return rendered;
}

void explorer_save(Explorer *explorer, const char *path, const Format *format)
{
    Error error = {0};
    Output *output = output_open(path, format, &error);
    if (!output || !render(explorer, output, format, &error) || output_deliver(output, &error) != DELIVERED)
        explorer_complain(explorer, &error);
    else if (!explorer->status.has_range)
        explorer_tell(explorer, "Saved %s as %s.", path, format->name);
    else if (format == format_named("pprof"))
        explorer_tell(explorer, "Saved %s as pprof: the whole run, not just the range.", path);
    else
        explorer_tell(explorer, "Saved %s as %s: only %s.", path, format->name,
                      figure_range(explorer->status.range).text);
    output_close(output);
}

char *explorer_explain(const Explorer *explorer)
{
    const Selection *shown = &explorer->applied;
    Report report = {.selection = {.tasks = shown->tasks,
                                   .thread = shown->thread,
                                   .frames = shown->frames,
                                   .lines = shown->lines,
                                   .raw = shown->raw,
                                   .range = shown->range,
                                   .only_thread = shown->only_thread,
                                   .only_process = shown->only_process}};
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    report.profile = hold_profile(explorer);
    Profile *excerpt = NULL;
    if (report_narrow(&report, &excerpt, &(Error){0}))
        format_named("why")->write(&report, out, &(Error){0});
    profile_destroy(excerpt);
    release_profile(explorer);
    fclose(out);
    return text;
}

/* `place`, with what the user has selected in its view. */
static ViewPlace current_place(const Explorer *explorer, bool even_unused)
{
    ViewPlace place = explorer->place;
    const View *view = explorer->views[place.view];
    Key subject = view->subject ? view->subject(explorer->view_states[place.view], explorer) : 0;
    if (subject && (even_unused || explorer->view_was_used || !place.subject))
        place.subject = subject;
    return place;
}

static void arrive(Explorer *explorer, const ViewPlace *place)
{
    explorer->place = *place;
    explorer->view_was_used = false;
    explorer->rows_are_stale = true;
    const View *view = explorer->views[place->view];
    if (view->arrive)
        view->arrive(explorer->view_states[place->view], explorer);
    explorer->place.row = 0;
    explorer->place.starts_at_top = false;
}

static ViewPlace place_to_return_to(const Explorer *explorer)
{
    ViewPlace place = explorer->place;
    const View *view = explorer->views[place.view];
    place.row = view->chosen_row ? view->chosen_row(explorer->view_states[place.view]) : 0;
    return place;
}

const char *explorer_why_absent(const Explorer *explorer, ViewId view)
{
    return explorer->views[view]->why_absent ? explorer->views[view]->why_absent(explorer) : NULL;
}

void explorer_show_view(Explorer *explorer, ViewId view)
{
    if (view == explorer->place.view)
        return;
    ViewPlace place = current_place(explorer, view == VIEW_SOURCE);
    if (place.view == VIEW_FUNCTIONS && place.row_kind != ROWS_FUNCTIONS)
        place.subject = 0;
    place.view = view;
    place.pane = 0;
    arrive(explorer, &place);
}

void explorer_go(Explorer *explorer, const ViewPlace *place)
{
    if (explorer->past.count == LONGEST_HISTORY)
        memmove(explorer->past.items, explorer->past.items + 1, --explorer->past.count * sizeof(ViewPlace));
    VECTOR_PUSH(&explorer->past, place_to_return_to(explorer));
    explorer->future.count = 0;
    arrive(explorer, place);
}

void explorer_open_function(Explorer *explorer, Key function)
{
    ViewPlace place = explorer->place;
    place.view = VIEW_FUNCTIONS;
    place.row_kind = ROWS_FUNCTIONS;
    place.subject = function;
    place.followed = true;
    place.library = 0;
    place.pane = 0;
    explorer_go(explorer, &place);
}

bool explorer_retrace(Explorer *explorer, bool forward)
{
    if (!(forward ? explorer->future.count : explorer->past.count))
        return false;
    if (forward) {
        VECTOR_PUSH(&explorer->past, place_to_return_to(explorer));
        arrive(explorer, &explorer->future.items[--explorer->future.count]);
    } else {
        VECTOR_PUSH(&explorer->future, place_to_return_to(explorer));
        arrive(explorer, &explorer->past.items[--explorer->past.count]);
    }
    return true;
}

void explorer_tell(Explorer *explorer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(explorer->message, sizeof explorer->message, format, arguments);
    va_end(arguments);
    explorer->message_is_error = false;
}

void explorer_complain(Explorer *explorer, const Error *error)
{
    explorer_tell(explorer, "%s%s%s", error->message, *error->advice ? "\n" : "", error->advice);
    explorer->message_is_error = true;
}
