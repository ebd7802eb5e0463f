/* The functions whose calls are counted. */
#include "query/calls.h"
#include "tui/cells.h"
#include "tui/search.h"
#include "tui/views.h"

enum { CALLS_WIDTH = 14, TIME_WIDTH = 10 };

typedef struct {
    CallRows rows;
    const char *accuracy;
    List list;
    const Explorer *explorer; /* while drawing */
} Calls;

static void update(void *state, Explorer *explorer)
{
    Calls *calls = state;
    calls_list(explorer->query, &calls->rows);
    calls->accuracy = calls_claim(explorer->query);
    list_clear(&calls->list);
    for (size_t i = 0; i < calls->rows.count; i++) {
        const Item *item = &explorer->query->items.items[calls->rows.items[i].item];
        if (search_matches(explorer->search, item->label))
            list_add(&calls->list, item->function_key, i);
    }
    list_settle(&calls->list);
}

static void draw_row(void *context, Pen *pen, size_t index)
{
    const Calls *calls = context;
    const Query *query = calls->explorer->query;
    const CallRow *row = &calls->rows.items[index];
    const Item *item = &query->items.items[row->item];
    char seconds[32] = "-", each[32] = "-";
    if (row->seconds > 0)
        snprintf(seconds, sizeof seconds, "%.2f", row->seconds);
    if (calls_microseconds_each(row) > 0 && !calls->explorer->status.has_range)
        snprintf(each, sizeof each, "%.1f", calls_microseconds_each(row));
    pen_right(pen, STYLE_STRONG, CALLS_WIDTH, figure_count(row->calls).text);
    if (query->baseline)
        pen_right(pen, STYLE_FAINT, CALLS_WIDTH, figure_count(row->baseline_calls).text);
    cells_share(pen, query, row->samples);
    cells_threads(pen, query, row->samples);
    pen_right(pen, STYLE_PLAIN, TIME_WIDTH, seconds);
    pen_right(pen, STYLE_PLAIN, TIME_WIDTH, each);
    pen->highlight = calls->explorer->search;
    pen_name(pen, theme_language_style(item->language), item->label);
    pen_format(pen, STYLE_FAINT, "  %s", item->module_label);
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    Calls *calls = state;
    calls->explorer = explorer;
    if (!calls->list.rows.count) {
        draw_notice(area, "No counted function passes the search and the filters.");
        return;
    }
    Pen pen = list_title_pen(rect_take_bottom(&area, 1));
    bool has_range = explorer->status.has_range;
    if (has_range)
        pen_format(&pen, STYLE_ALERT, "%s, but of the whole run. Only the times are of the range.",
                   calls->accuracy);
    else
        pen_format(&pen, STYLE_FAINT, "%s, from all threads since the start. Times are sampled.",
                   calls->accuracy);
    pen = list_title_pen(rect_take_top(&area, 1));
    pen_right(&pen, STYLE_FAINT, CALLS_WIDTH, has_range ? "Calls in all" : "Calls");
    if (explorer->query->baseline)
        pen_right(&pen, STYLE_FAINT, CALLS_WIDTH, "Before");
    pen_right(&pen, STYLE_FAINT, SHARE_WIDTH, "Total");
    cells_threads_title(&pen, explorer->query);
    pen_right(&pen, STYLE_FAINT, TIME_WIDTH, "Seconds");
    pen_right(&pen, STYLE_FAINT, TIME_WIDTH, "usecs/call");
    pen_text(&pen, STYLE_FAINT, "Function");
    list_draw(&calls->list, area, true, draw_row, calls);
}

static Key subject(const void *state, const Explorer *explorer)
{
    const ListRow *row = list_selected(&((const Calls *)state)->list);
    (void)explorer;
    return row ? row->key : 0;
}

static bool act(void *state, Explorer *explorer, Action action)
{
    Calls *calls = state;
    const ListRow *row = list_selected(&calls->list);
    if (!row || action != ACTION_ENTER)
        return list_act(&calls->list, action);
    if (calls->rows.items[row->index].samples)
        explorer_open_function(explorer, row->key);
    else
        explorer_tell(explorer, "It is in no sample, so its callers are unknown.");
    return true;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    (void)explorer;
    return list_click(&((Calls *)state)->list, y, x);
}

static void deinit(void *state)
{
    Calls *calls = state;
    VECTOR_FREE(&calls->rows);
    list_deinit(&calls->list);
}

static const char *why_absent(const Explorer *explorer)
{
    return explorer->status.counts_calls ? NULL : "No calls are counted; --count=FUNCTION does that.";
}

const View calls_view = {
    .name = "Calls",
    .state_size = sizeof(Calls),
    .reads_profile = true,
    .needs_no_samples = true,
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
    .subject = subject,
    .why_absent = why_absent,
};
