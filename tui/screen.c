#include "tui/screen.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "tui/figure.h"
#include "tui/filters.h"
#include "tui/question.h"
#include "tui/why.h"

enum { LEAST_HEIGHT_FOR_HEADER = 8, GAP = 2, MOST_FILTER_LINES = 3, MOST_MESSAGE_LINES = 4 };

/* Draws all of a fact or, for lack of room, none of it. */
__attribute__((format(printf, 3, 4))) static void draw_fact(Pen *pen, Style style, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (draw_width(text) <= pen_room(pen))
        pen_text(pen, style, text);
}

static void draw_mode(const Explorer *explorer, Pen *pen)
{
    static const char *const words[] = {
        [RECORDER_SAMPLING] = "sampling",
        [RECORDER_PAUSED] = "PAUSED",
        [RECORDER_REACHED_LIMIT] = "FINISHED",
        [RECORDER_TARGET_GONE] = "TARGET EXITED",
    };
    const Status *status = &explorer->status;
    char text[64];
    snprintf(text, sizeof text, " %s%s", explorer->frozen ? "FROZEN, " : "",
             status->live ? words[status->state] : "saved");
    Style style = status->state == RECORDER_SAMPLING && !explorer->frozen ? STYLE_RUNNING : STYLE_ALERT;
    pen_text_at_end(pen, status->live ? style : STYLE_FAINT, text);
}

/* Just the duration and the ticks, if there is a range. */
static RunFacts run_on_show(const Explorer *explorer)
{
    const Window *window = &explorer->query->window;
    if (!explorer->status.has_range)
        return explorer->status.run;
    return (RunFacts){.duration = window->duration,
                      .ticks = (uint64_t)fmin(round(window->tick_count), 0x1p53),
                      .missed_ticks = (uint64_t)fmin(window->missed_count, 0x1p53)};
}

static void draw_run(const Explorer *explorer, Pen *pen)
{
    bool has_range = explorer->status.has_range;
    RunFacts shown = run_on_show(explorer);
    const RunFacts *run = &shown, *whole = &explorer->status.run;
    draw_mode(explorer, pen);
    Pen target = pen_take(pen, smaller(draw_width(explorer->status.target), larger(20, pen_room(pen) - 40)));
    pen_name(&target, STYLE_STRONG, explorer->status.target);
    if (run->duration <= 0)
        return;
    if (has_range)
        draw_fact(pen, STYLE_PLAIN, "  %s of %s", figure_length(run->duration).text,
                  figure_duration(whole->duration).text);
    else
        draw_fact(pen, STYLE_PLAIN, "  %s", figure_duration(run->duration).text);
    double rate = (double)run->ticks * SECOND / (double)run->duration;
    if (run->ticks)
        draw_fact(pen, STYLE_PLAIN, " at %.*f Hz", rate < 1 ? 2 : rate < 50 ? 1 : 0, rate);
    if (whole->suspended >= 0)
        draw_fact(pen, STYLE_PLAIN, "  suspended %.2f%%%s",
                  share_percent((uint64_t)whole->suspended, (uint64_t)whole->duration),
                  has_range ? " of the whole run" : "");
    if (run->missed_ticks)
        draw_fact(pen, run->missed_ticks > run->ticks / 20 ? STYLE_ALERT : STYLE_FAINT, "  %s missed",
                  figure_count(run->missed_ticks).text);
    if (run->ticks)
        draw_fact(pen, STYLE_FAINT, "  %s", figure_of(run->ticks, "tick").text);
}

static void draw_threads(const Status *status, Pen *pen)
{
    const size_t *counts = status->threads_by_state;
    if (status->uncounted_threads && !status->thread_count)
        draw_fact(pen, STYLE_PLAIN, "%ss unknown", track_noun(status->of_tasks));
    else
        draw_fact(pen, STYLE_PLAIN, "%s%s", status->uncounted_threads ? "over " : "",
                  figure_of(status->thread_count, track_noun(status->of_tasks)).text);
    if (!counts[STATE_RUNNING] && !counts[STATE_WAITING] && !counts[STATE_DISK])
        return;
    draw_fact(pen, STYLE_PLAIN, ":");
    draw_fact(pen, STYLE_RUNNING, " %s running", figure_count(counts[STATE_RUNNING]).text);
    draw_fact(pen, STYLE_WAITING, " %s waiting", figure_count(counts[STATE_WAITING]).text);
    if (counts[STATE_DISK])
        draw_fact(pen, STYLE_DISK, " %s disk", figure_count(counts[STATE_DISK]).text);
}

static void draw_gil(const GilSummary *gil, Pen *pen)
{
    if (gil->kind == GIL_FREE_THREADED)
        draw_fact(pen, STYLE_GIL, "  no GIL (free-threaded)");
    else if (gil->kind == GIL_PRESENT && gil->ticks)
        draw_fact(pen, STYLE_GIL, "  GIL held %.1f%%, %.1f waiters", gil->held, gil->waiters);
    else if (gil->kind != GIL_NOT_PYTHON)
        draw_fact(pen, STYLE_GIL, "  GIL unknown");
}

static void draw_population(const Explorer *explorer, Pen *pen)
{
    const Status *status = &explorer->status;
    const Query *query = explorer->query;
    if (status->notes.count) {
        char text[64];
        snprintf(text, sizeof text, " ! %s", figure_of(status->notes.count, "note").text);
        pen_text_at_end(pen, STYLE_ALERT, text);
    }
    draw_threads(status, pen);
    draw_gil(&status->gil, pen);
    if (query->total.count == query->offered)
        draw_fact(pen, STYLE_FAINT, "  %s", figure_of(query->offered, "sample").text);
    else
        draw_fact(pen, STYLE_FAINT, "  %s of %s", figure_count(query->total.count).text,
                  figure_of(query->offered, "sample").text);
    if (query->baseline)
        draw_fact(pen, STYLE_FAINT, " against %s before", figure_count(query->total.baseline).text);
}

/* Takes the rows that it uses from the top of `screen`. */
static void draw_header(const Explorer *explorer, Rect *screen)
{
    Pen first = pen_at(rect_take_top(screen, 1), 0), second = pen_at(rect_take_top(screen, 1), 0);
    draw_run(explorer, &first);
    draw_population(explorer, &second);
}

/* The active filters go in what is left of the line of `tabs` if they fit, or else below it. */
static void draw_filters(const Explorer *explorer, Pen *tabs, Rect *screen)
{
    Filters filters = filters_describe(explorer);
    if (draw_width(filters.text) + GAP <= pen_room(tabs)) {
        pen_text_at_end(tabs, STYLE_ALERT, filters.text);
        return;
    }
    int lines = draw_paragraph((Rect){.width = screen->width}, 0, STYLE_ALERT, filters.text);
    lines = smaller(smaller(lines, MOST_FILTER_LINES), screen->height / 4);
    draw_paragraph(rect_take_top(screen, lines), 0, STYLE_ALERT, filters.text);
}

static void add_hotspot(Hotspots *hotspots, const Pen *pen, int start, Action action)
{
    VECTOR_PUSH(hotspots, (Hotspot){{pen->y, start, 1, pen->x - start}, action});
}

static void draw_tabs(const Explorer *explorer, Pen *pen, Hotspots *hotspots)
{
    int width = 0;
    for (ViewId id = 0; id < VIEW_COUNT; id++)
        width +=
            explorer_why_absent(explorer, id)
                ? 0
                : draw_width(query_words(explorer->query, explorer->views[id]->name)) + draw_width("[1 ]");
    bool names_fit = width <= pen_room(pen);
    for (ViewId id = 0; id < VIEW_COUNT; id++) {
        if (explorer_why_absent(explorer, id))
            continue;
        int start = pen->x;
        if (id == explorer->place.view) {
            pen_format(pen, STYLE_SELECTED, "[%d %s]", id + 1,
                       query_words(explorer->query, explorer->views[id]->name));
        } else {
            pen_format(pen, STYLE_ACCENT, " %d ", id + 1);
            if (names_fit)
                pen_format(pen, STYLE_PLAIN, "%s ", query_words(explorer->query, explorer->views[id]->name));
        }
        add_hotspot(hotspots, pen, start, ACTION_SHOW_VIEW + id);
    }
}

static int hint_width(const Binding *binding)
{
    return draw_width(keys_name(binding->keys[0]).text) + 1 + draw_width(binding->hint) + GAP;
}

static void draw_hint(Pen *pen, const Binding *binding, Hotspots *hotspots)
{
    int start = pen->x;
    pen_text(pen, STYLE_ACCENT, keys_name(binding->keys[0]).text);
    pen_format(pen, STYLE_PLAIN, " %s", binding->hint);
    add_hotspot(hotspots, pen, start, binding->action);
    pen_take(pen, GAP);
}

static bool has_use(const Explorer *explorer, Action action)
{
    switch (action) {
    case ACTION_BACK:
        return explorer->past.count;
    case ACTION_EXPLAIN:
        return explorer->summary.findings.count;
    case ACTION_NEXT_STALL:
        return explorer->status.has_stalls;
    case ACTION_BLAME:
        return explorer->summary.knows_holders;
    case ACTION_HOLDER:
        return explorer->summary.knows_holders &&
               !(explorer->place.view == VIEW_STACKS && explorer->applied.blame);
    default:
        return true;
    }
}

static bool is_hinted(const Explorer *explorer, const KeyGroup *group, const Binding *binding)
{
    if (!has_use(explorer, binding->action))
        return false;
    if (group->scope == KEYS_WHILE_LIVE && !status_is_recording(&explorer->status))
        return false;
    return binding->hint && (group->scope >= VIEW_COUNT || group->scope == (int)explorer->place.view);
}

/* The hints keep the table's order. Those that matter least go when there is no room. */
static void draw_hints(const Explorer *explorer, Pen *pen, Hotspots *hotspots)
{
    VECTOR(const Binding *) hints = {0};
    int width = -GAP;
    for (size_t i = 0; keys_group(i); i++) {
        const KeyGroup *group = keys_group(i);
        for (const Binding *binding = group->bindings; binding < group->bindings + group->count; binding++)
            if (is_hinted(explorer, group, binding)) {
                VECTOR_PUSH(&hints, binding);
                width += hint_width(binding);
            }
    }
    for (int need = HINT_EXTRA; need < HINT_VITAL; need++)
        for (size_t i = hints.count; i-- && width > pen_room(pen);)
            if (hints.items[i] && (int)hints.items[i]->need == need) {
                width -= hint_width(hints.items[i]);
                hints.items[i] = NULL;
            }
    VECTOR_FOR_EACH (hint, &hints)
        if (*hint)
            draw_hint(pen, *hint, hotspots);
    VECTOR_FREE(&hints);
}

static void draw_footer(const Explorer *explorer, Rect *screen, Hotspots *hotspots)
{
    static const Binding close = {{PRESS_ESCAPE}, ACTION_ESCAPE, .hint = "close"};
    static const Binding more = {{PRESS_PAGE_DOWN}, ACTION_PAGE_DOWN, .hint = "more"};
    if (explorer->question || !*explorer->message) {
        Pen pen = pen_at(rect_take_bottom(screen, 1), 0);
        if (explorer->question) {
            explorer->question->draw(explorer, &pen);
        } else if (pager_is_open(&explorer->pager)) {
            draw_hint(&pen, &close, hotspots);
            if (pager_has_more(&explorer->pager))
                draw_hint(&pen, &more, hotspots);
        } else {
            draw_hints(explorer, &pen, hotspots);
        }
    }
    int lines = draw_paragraph((Rect){.width = screen->width}, 0, STYLE_PLAIN, explorer->message);
    draw_paragraph(rect_take_bottom(screen, smaller(lines, MOST_MESSAGE_LINES)), 0,
                   explorer->message_is_error ? STYLE_ALERT : STYLE_STRONG, explorer->message);
}

static void draw_why_empty(const Explorer *explorer, Rect area)
{
    const Status *status = &explorer->status;
    const char *advice = "";
    char text[sizeof status->why_empty + 128];
    if (status->live && status->state == RECORDER_PAUSED && !explorer->query->offered)
        advice = "\nThe sampling is paused: p or SIGUSR1 resumes it.";
    else if (explorer->query->idle)
        advice = query_words(explorer->query, "\nI shows the idle threads, and c clears the filters.");
    else if (explorer->query->offered || status->has_range)
        advice = "\nc clears the filters.";
    snprintf(text, sizeof text, "%s.%s", status->why_empty, advice);
    draw_notice(area, text);
}

void screen_draw(Explorer *explorer, Hotspots *hotspots)
{
    const View *view = explorer->views[explorer->place.view];
    Rect screen = draw_begin();
    hotspots->count = 0;
    if (screen.height >= LEAST_HEIGHT_FOR_HEADER)
        draw_header(explorer, &screen);
    Pen tabs = pen_at(rect_take_top(&screen, 1), 0);
    draw_tabs(explorer, &tabs, hotspots);
    draw_filters(explorer, &tabs, &screen);
    bool paging = pager_is_open(&explorer->pager);
    /* Before the footer, which says whether the page goes on. */
    if (paging)
        pager_draw(&explorer->pager, rect_take_top(&screen, screen.height - 1));
    draw_footer(explorer, &screen, hotspots);
    if (paging)
        return;
    if (explorer->place.view == VIEW_STACKS)
        VECTOR_PUSH(hotspots, (Hotspot){why_draw_top(explorer, &screen), ACTION_EXPLAIN});
    if (!explorer->query->paths.count && !view->needs_no_samples)
        draw_why_empty(explorer, screen);
    else
        view->draw(explorer->view_states[explorer->place.view], explorer, screen);
}
