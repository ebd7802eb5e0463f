#include "tui/screen.h"

#include <string.h>

#include "tui/header.h"
#include "tui/question.h"
#include "tui/view.h"

enum { LEAST_HEIGHT_FOR_HEADER = 8, HINT_GAP = 2, MOST_MESSAGE_LINES = 4 };

static void add_hotspot(Hotspots *hotspots, const Pen *pen, int start, Action action)
{
    VECTOR_PUSH(hotspots, (Hotspot){{pen->y, start, 1, pen->x - start}, action});
}

static void draw_tabs(const Explorer *explorer, Pen *pen, Hotspots *hotspots)
{
    int width = 0;
    for (ViewId id = 0; id < VIEW_COUNT; id++)
        width += view_why_absent(id, explorer) ? 0 : draw_width(view_get(id)->name) + draw_width("[1 ]");
    bool names_fit = width <= pen_room(pen);
    for (ViewId id = 0; id < VIEW_COUNT; id++) {
        if (view_why_absent(id, explorer))
            continue;
        int start = pen->x;
        if (id == explorer->place.view) {
            pen_format(pen, STYLE_SELECTED, "[%d %s]", id + 1, view_get(id)->name);
        } else {
            pen_format(pen, STYLE_ACCENT, " %d ", id + 1);
            if (names_fit)
                pen_format(pen, STYLE_PLAIN, "%s ", view_get(id)->name);
        }
        add_hotspot(hotspots, pen, start, ACTION_SHOW_VIEW + id);
    }
}

static int hint_width(const Binding *binding)
{
    return draw_width(keys_name(binding->keys[0]).text) + 1 + draw_width(binding->hint) + HINT_GAP;
}

static void draw_hint(Pen *pen, const Binding *binding, Hotspots *hotspots)
{
    int start = pen->x;
    pen_text(pen, STYLE_ACCENT, keys_name(binding->keys[0]).text);
    pen_format(pen, STYLE_PLAIN, " %s", binding->hint);
    add_hotspot(hotspots, pen, start, binding->action);
    pen_take(pen, HINT_GAP);
}

static bool is_hinted(const Explorer *explorer, const KeyGroup *group, const Binding *binding)
{
    if (binding->action == ACTION_BACK && !explorer->past.count)
        return false;
    if (group->scope == KEYS_WHILE_LIVE && !status_is_recording(&explorer->status))
        return false;
    return binding->hint && (group->scope >= VIEW_COUNT || group->scope == (int)explorer->place.view);
}

/* The hints keep the table's order. Those that matter least go when there is no room. */
static void draw_hints(const Explorer *explorer, Pen *pen, Hotspots *hotspots)
{
    VECTOR(const Binding *) hints = {0};
    int width = -HINT_GAP;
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
    else if (explorer->query->offered)
        advice = "\nc clears the filters.";
    snprintf(text, sizeof text, "%s.%s", status->why_empty, advice);
    draw_notice(area, text);
}

void screen_draw(Explorer *explorer, Hotspots *hotspots)
{
    const View *view = view_get(explorer->place.view);
    Rect screen = draw_begin();
    hotspots->count = 0;
    if (screen.height >= LEAST_HEIGHT_FOR_HEADER)
        header_draw(explorer, &screen);
    Pen tabs = pen_at(rect_take_top(&screen, 1), 0);
    draw_tabs(explorer, &tabs, hotspots);
    header_draw_filters(explorer, &tabs, &screen);
    bool paging = pager_is_open(&explorer->pager);
    /* Before the footer, which says whether the page goes on. */
    if (paging)
        pager_draw(&explorer->pager, rect_take_top(&screen, screen.height - 1));
    draw_footer(explorer, &screen, hotspots);
    if (paging)
        return;
    if (!explorer->query->paths.count && !view->needs_no_samples)
        draw_why_empty(explorer, screen);
    else
        view->draw(explorer->view_states[explorer->place.view], explorer, screen);
}
