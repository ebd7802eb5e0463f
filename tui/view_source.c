/* The source file of the selected function, with each line's share of the samples. */
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "query/lines.h"
#include "query/rank.h"
#include "tui/cells.h"
#include "tui/search.h"
#include "tui/views.h"

typedef struct {
    Key function;
    ItemId item;   /* NO_ID if the function has no selected samples */
    ItemId caller; /* without lines of its own: the nearest caller that has a file, or NO_ID */
    LineRows lines;
    const char *file;   /* the one that has most of the function's samples */
    Map line_rows;      /* from a line of `file` to its index in `lines` */
    uint64_t elsewhere; /* samples on lines of other files, or on none */
    uint64_t hottest;

    char *loaded; /* the file that `source` or `why_unread` is about */
    Source source;
    Error why_unread;
    const char *doubt; /* about `source`, or NULL */

    List list; /* a row's key and index are its line number */
    int scrolled;

    /* While drawing. */
    const Explorer *explorer;
    int number_width, bar_width;
} SourceView;

static const LineRow *line_row(const SourceView *view, size_t number)
{
    const uint64_t *index = map_find(&view->line_rows, number);
    return index ? &view->lines.items[*index] : NULL;
}

static const char *line_text(const SourceView *view, size_t number)
{
    return number <= view->source.lines.count ? view->source.lines.items[number - 1] : "";
}

static Key hottest_function(const Query *query)
{
    FunctionRows rows = {0};
    rank_functions(query, ROWS_FUNCTIONS, ORDER_SELF, &rows);
    Key key = rows.count ? query->items.items[rows.items[0].item].function_key : 0;
    VECTOR_FREE(&rows);
    return key;
}

static ItemId caller_with_file(const Query *query, Key function)
{
    ItemId caller = NO_ID;
    uint64_t most = 0;
    VECTOR_FOR_EACH (path, &query->paths) {
        bool passed = false;
        for (size_t i = 0; i < path->own_depth && path->tally.count > most; i++) {
            const Item *item = &query->items.items[path->items[i]];
            if (item->function_key == function) {
                passed = true;
            } else if (passed && *item->function_file) {
                caller = path->items[i];
                most = path->tally.count;
            }
        }
    }
    return caller;
}

static void index_lines(SourceView *view, const Query *query)
{
    view->file = NULL;
    view->hottest = view->elsewhere = 0;
    map_deinit(&view->line_rows);
    VECTOR_FOR_EACH (row, &view->lines)
        if (row->line && row->total > view->hottest) {
            view->hottest = row->total;
            view->file = row->file;
        }
    if (!view->file)
        return;
    for (size_t i = 0; i < view->lines.count; i++)
        if (view->lines.items[i].line && !strcmp(view->lines.items[i].file, view->file))
            *map_insert(&view->line_rows, view->lines.items[i].line) = i;
    if (view->line_rows.count < view->lines.count)
        view->elsewhere = lines_count_outside(query, view->function, view->file);
}

static void load_file(SourceView *view, const Report *report)
{
    if (view->loaded && !strcmp(view->loaded, view->file))
        return;
    free(view->loaded);
    source_deinit(&view->source);
    view->loaded = xstrdup(view->file);
    view->why_unread = (Error){0};
    source_read(view->file, &report->sources, &view->source, &view->why_unread);
}

/* The sampled line that is next in rank after `number`, or else the hottest. */
static uint32_t next_hottest(const SourceView *view, size_t number)
{
    const LineRow *current = line_row(view, number), *next = NULL, *first = NULL;
    VECTOR_FOR_EACH (row, &view->lines) {
        if (line_row(view, row->line) != row)
            continue;
        if (!first || row->total > first->total)
            first = row;
        bool later =
            current && (row->total < current->total || (row->total == current->total && row > current));
        if (later && (!next || row->total > next->total))
            next = row;
    }
    return next ? next->line : first ? first->line : 0;
}

/* Sampled lines past the end of the text, or without it, are still listed. */
static void list_lines(SourceView *view)
{
    list_clear(&view->list);
    for (size_t number = 1; number <= view->source.lines.count; number++)
        list_add(&view->list, number, number);
    VECTOR_FOR_EACH (row, &view->lines)
        if (row->line > view->source.lines.count && line_row(view, row->line) == row)
            list_add(&view->list, row->line, row->line);
    list_settle(&view->list);
}

static void update(void *state, Explorer *explorer)
{
    SourceView *view = state;
    const Query *query = explorer->query;
    if (!explorer->place.subject)
        explorer->place.subject = hottest_function(query);
    if (view->function != explorer->place.subject)
        list_forget_choice(&view->list);
    view->function = explorer->place.subject;
    view->item = query_find_item(query, view->function);
    view->lines.count = 0;
    if (view->item != NO_ID)
        lines_list(query, view->function, &view->lines);
    index_lines(view, query);
    list_clear(&view->list);
    view->caller = view->file ? NO_ID : caller_with_file(query, view->function);
    if (!view->file)
        return;
    load_file(view, &explorer->options->report);
    list_lines(view);
    size_t rows = view->list.rows.count;
    uint32_t last_line = rows ? (uint32_t)view->list.rows.items[rows - 1].index : 0;
    const RunFacts *run = &query->profile->run;
    view->doubt = view->source.path ? source_doubt(&view->source, run, last_line) : NULL;
    if (!view->list.has_chosen) {
        list_choose(&view->list, next_hottest(view, 0));
        view->list.centre = true;
        view->scrolled = 0;
    }
}

static void draw_row(void *context, Pen *pen, size_t number)
{
    const SourceView *view = context;
    const Query *query = view->explorer->query;
    const LineRow *row = line_row(view, number);
    char text[32];
    bool selected = pen->selected;
    pen->selected = false;
    if (row) {
        cells_share(pen, query, row->total);
        cells_threads(pen, query, row->total);
        cells_share(pen, query, row->self);
    } else {
        pen_take(pen, 2 * (SHARE_WIDTH + 1));
        cells_threads(pen, query, 0);
    }
    pen_bar(pen, STYLE_ALERT, view->bar_width, row ? fraction_of(row->total, view->hottest) : 0);
    snprintf(text, sizeof text, "%zu", number);
    pen->selected = selected;
    pen_right(pen, STYLE_FAINT, view->number_width, text);
    pen->highlight = view->explorer->search;
    pen_scrolled(pen, row ? STYLE_STRONG : STYLE_PLAIN, line_text(view, number), view->scrolled);
}

static const char *why_no_lines(const Item *item, bool live)
{
    if (item->language == LANGUAGE_MARKER)
        return "It is a marker, not code.";
    if (item->language == LANGUAGE_KERNEL)
        return "It is in the kernel, whose lines pmp does not read.";
    if (item->language == LANGUAGE_JIT)
        return "It was compiled at run time, and its compiler names no lines.";
    if (!*item->module || item->language == LANGUAGE_PYTHON)
        return "The profile has no line numbers for it.";
    return live ? "Its module has no line information. Build it with -g, install its debug package, or use "
                  "--debug-dir or --debuginfod."
                : "Its module had no line information when the profile was recorded.";
}

static void draw_why_no_lines(const SourceView *view, const Explorer *explorer, Rect area)
{
    /* The marker for a stack without frames has samples, and no row in `lines`. */
    bool is_marker =
        view->item != NO_ID && explorer->query->items.items[view->item].language == LANGUAGE_MARKER;
    if (!view->lines.count && !is_marker) {
        draw_notice(area, "The selected function has no samples that pass the filters.");
        return;
    }
    const Item *items = explorer->query->items.items, *item = &items[view->item];
    bool has_caller = view->caller != NO_ID;
    char *text = xasprintf("No source for %s%s%s.\n%s%s%s", item->function_label, *item->module ? " in " : "",
                           *item->module ? item->module_label : "", why_no_lines(item, explorer->status.live),
                           has_caller ? "\n\nEnter shows a caller that has source: " : "",
                           has_caller ? items[view->caller].function_label : "");
    draw_notice(area, text);
    free(text);
}

static void draw_heading(const SourceView *view, const Query *query, Rect *area)
{
    char *title = xasprintf("%s in %s", query->items.items[view->item].name,
                            view->source.path ? view->source.path : view->file);
    Pen pen = pen_at(rect_take_top(area, 1), 0);
    pen_heading(&pen, STYLE_STRONG, title);
    free(title);
    if (*view->why_unread.message) {
        char *why = xasprintf("No text: %s. %s", view->why_unread.message, view->why_unread.advice);
        rect_take_top(area, draw_paragraph(*area, 0, STYLE_ALERT, why));
        free(why);
    }
    if (view->doubt) {
        pen = pen_at(rect_take_top(area, 1), 0);
        pen_format(&pen, STYLE_ALERT, "  This file is %s.", view->doubt);
    }
    if (view->elsewhere) {
        pen = pen_at(rect_take_top(area, 1), 0);
        pen_format(&pen, STYLE_FAINT, "  Another %s is on unknown lines, or in other files.",
                   figure_share(view->elsewhere, query->total.count).text);
    }
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    SourceView *view = state;
    view->explorer = explorer;
    if (!view->list.rows.count) {
        draw_why_no_lines(view, explorer, area);
        return;
    }
    draw_heading(view, explorer->query, &area);
    size_t last = view->list.rows.items[view->list.rows.count - 1].index;
    view->number_width = larger(draw_width("Line"), snprintf(NULL, 0, "%zu", last));
    view->bar_width = cells_bar_width(area.width) / 2;
    Pen pen = list_title_pen(rect_take_top(&area, 1));
    pen_right(&pen, STYLE_FAINT, SHARE_WIDTH, "Total");
    cells_threads_title(&pen, explorer->query);
    pen_right(&pen, STYLE_FAINT, SHARE_WIDTH, "Self");
    pen_bar(&pen, STYLE_FAINT, view->bar_width, 0);
    pen_right(&pen, STYLE_FAINT, view->number_width, "Line");
    list_draw(&view->list, area, true, draw_row, view);
}

static const char *text_of_row(const void *context, size_t number)
{
    return line_text(context, number);
}

static bool act(void *state, Explorer *explorer, Action action)
{
    SourceView *view = state;
    const ListRow *row = list_selected(&view->list);
    if (view->caller != NO_ID && action == ACTION_ENTER) {
        ViewPlace place = explorer->place;
        place.subject = explorer->query->items.items[view->caller].function_key;
        explorer_go(explorer, &place);
        return true;
    }
    if (!row)
        return false;
    if (action == ACTION_ENTER) {
        list_choose(&view->list, next_hottest(view, row->index));
        view->list.centre = true;
        return true;
    }
    return search_act(&view->list, explorer->search, action, text_of_row, view) ||
           scroll_sideways(&view->scrolled, action) || list_act(&view->list, action);
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    (void)explorer;
    return list_click(&((SourceView *)state)->list, y, x);
}

static void deinit(void *state)
{
    SourceView *view = state;
    VECTOR_FREE(&view->lines);
    map_deinit(&view->line_rows);
    free(view->loaded);
    source_deinit(&view->source);
    list_deinit(&view->list);
}

const View source_view = {
    .name = "Source",
    .state_size = sizeof(SourceView),
    .reads_profile = true,
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
};
