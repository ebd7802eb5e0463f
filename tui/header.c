#include "tui/header.h"

#include <stdarg.h>
#include <string.h>

#include "tui/figure.h"

enum { GAP = 2, MOST_FILTER_LINES = 3 };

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

static void draw_run(const Explorer *explorer, Pen *pen)
{
    const RunFacts *run = &explorer->status.run;
    draw_mode(explorer, pen);
    Pen target = pen_take(pen, smaller(draw_width(explorer->status.target), larger(20, pen_room(pen) - 40)));
    pen_name(&target, STYLE_STRONG, explorer->status.target);
    if (run->duration <= 0)
        return;
    draw_fact(pen, STYLE_PLAIN, "  %s", figure_duration(run->duration).text);
    double rate = (double)run->ticks * SECOND / (double)run->duration;
    if (run->ticks)
        draw_fact(pen, STYLE_PLAIN, " at %.*f Hz", rate < 1 ? 2 : rate < 50 ? 1 : 0, rate);
    if (run->suspended >= 0)
        draw_fact(pen, STYLE_PLAIN, "  suspended %.2f%%",
                  share_percent((uint64_t)run->suspended, (uint64_t)run->duration));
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
        draw_fact(pen, STYLE_PLAIN, "threads unknown");
    else
        draw_fact(pen, STYLE_PLAIN, "%s%s", status->uncounted_threads ? "over " : "",
                  figure_of(status->thread_count, "thread").text);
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

void header_draw(const Explorer *explorer, Rect *screen)
{
    Pen first = pen_at(rect_take_top(screen, 1), 0), second = pen_at(rect_take_top(screen, 1), 0);
    draw_run(explorer, &first);
    draw_population(explorer, &second);
}

typedef struct {
    char text[4 * PROMPT_SIZE];
} Filters;

static void add_filter(Filters *filters, const char *label, const char *value)
{
    size_t length = strlen(filters->text);
    if (value && *value)
        snprintf(filters->text + length, sizeof filters->text - length, "%s%s%.200s", length ? ", " : "",
                 label, value);
}

static void describe_samples(const Explorer *explorer, Filters *filters)
{
    static const char *const states[STATE_COUNT] = {"running", "waiting", "disk", "unknown state"};
    static const char *const roles[GIL_ROLE_COUNT] = {NULL, "holds the GIL", "waits for the GIL"};
    const Selection *selection = &explorer->applied;
    char window[32];
    snprintf(window, sizeof window, "%d s", (int)(selection->window / SECOND));
    add_filter(filters, "last ", selection->window ? window : NULL);
    add_filter(filters, "only ",
               selection->only_thread || selection->only_process ? explorer->place.only_label : NULL);
    for (int state = 0; state < STATE_COUNT; state++)
        add_filter(filters, "only ", selection->states & 1U << state ? states[state] : NULL);
    add_filter(filters, "", roles[selection->gil]);
    add_filter(filters, "thread ", selection->thread);
    add_filter(filters, "with ", selection->focus);
    add_filter(filters, "without ", selection->ignore);
}

static void describe_shape(const Explorer *explorer, Filters *filters)
{
    static const char *const frames[] = {NULL, "native frames", "Python frames"};
    const Selection *selection = &explorer->applied;
    add_filter(filters, "", frames[selection->frames]);
    add_filter(filters, "module ", selection->module);
    add_filter(filters, "depth ", selection->depth ? figure_count(selection->depth).text : NULL);
    add_filter(filters, "by ", explorer->selection.splits & BY_PROCESS ? "process" : NULL);
    add_filter(filters, "by ", explorer->selection.splits & BY_THREAD ? "thread" : NULL);
    add_filter(filters, "by ", explorer->selection.splits & BY_WAIT ? "wait" : NULL);
    add_filter(filters, "", selection->lines ? "lines" : NULL);
    add_filter(filters, "", selection->raw ? "raw" : NULL);
    add_filter(filters, "/", explorer->search);
}

void header_draw_filters(const Explorer *explorer, Pen *tabs, Rect *screen)
{
    Filters filters = {""};
    describe_samples(explorer, &filters);
    describe_shape(explorer, &filters);
    if (draw_width(filters.text) + GAP <= pen_room(tabs)) {
        pen_text_at_end(tabs, STYLE_ALERT, filters.text);
        return;
    }
    int lines = draw_paragraph((Rect){.width = screen->width}, 0, STYLE_ALERT, filters.text);
    lines = smaller(smaller(lines, MOST_FILTER_LINES), screen->height / 4);
    draw_paragraph(rect_take_top(screen, lines), 0, STYLE_ALERT, filters.text);
}
