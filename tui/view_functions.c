/* Functions, libraries or processes, with the callers and the descendants of the selected one. */
#include "query/rank.h"
#include "tui/cells.h"
#include "tui/descendants.h"
#include "tui/search.h"
#include "tui/views.h"

enum { PANE_LIST, PANE_CALLERS, PANE_DESCENDANTS, PANE_COUNT };

typedef struct {
    FunctionRows rows, callers;
    RowOrder order;
    RowKind kind;        /* that `rows` has */
    uint64_t generation; /* of `rows` */
    uint64_t largest;
    List list, caller_list;
    Key shown; /* whose callers and descendants the panes have */
    bool panes_filled;
    Descendants descendants;

    /* While drawing. */
    const Explorer *explorer;
    int bar_width, module_width;
} Functions;

static const Item *item_of(const Explorer *explorer, const FunctionRows *rows, const ListRow *row)
{
    return row ? &explorer->query->items.items[rows->items[row->index].item] : NULL;
}

static const Item *selected_item(const Functions *functions, const Explorer *explorer)
{
    return item_of(explorer, &functions->rows, list_selected(&functions->list));
}

static void update_panes(Functions *functions, Explorer *explorer, bool data_changed)
{
    const Query *query = explorer->query;
    const Item *item = selected_item(functions, explorer);
    Key key = item ? item->key : 0;
    if (key == functions->shown && !data_changed && functions->panes_filled)
        return;
    if (key != functions->shown) {
        list_forget_choice(&functions->caller_list);
        list_forget_choice(&functions->descendants.list);
    }
    functions->shown = key;
    functions->panes_filled = !explorer_is_late(explorer);
    if (!functions->panes_filled)
        key = 0;
    functions->callers.count = 0;
    list_clear(&functions->caller_list);
    if (key) {
        rank_neighbours(query, key, CALLERS, &functions->callers);
        for (size_t i = 0; i < functions->callers.count; i++)
            list_add(&functions->caller_list, query->items.items[functions->callers.items[i].item].key, i);
    }
    list_settle(&functions->caller_list);
    descendants_update(&functions->descendants, query, key);
}

static bool is_listed(const Explorer *explorer, const Item *item)
{
    const ViewPlace *place = &explorer->place;
    if (place->row_kind == ROWS_FUNCTIONS && place->library && item->module_key != place->library)
        return false;
    /* A function that the user followed stays, though the search would hide it. */
    return (item->key == place->subject && place->followed) ||
           search_matches(explorer->search, item->label) ||
           search_matches(explorer->search, item->module_label);
}

static void update(void *state, Explorer *explorer)
{
    Functions *functions = state;
    RowKind kind = explorer->place.row_kind;
    bool data_changed = functions->generation != explorer->generation || functions->kind != kind;
    if (data_changed)
        rank_functions(explorer->query, kind, functions->order, &functions->rows);
    functions->generation = explorer->generation;
    functions->kind = kind;
    functions->largest = 0;
    list_clear(&functions->list);
    for (size_t i = 0; i < functions->rows.count; i++) {
        const FunctionRow *row = &functions->rows.items[i];
        const Item *items = explorer->query->items.items, *item = &items[row->item];
        if (i + PREFETCH_DISTANCE < functions->rows.count) {
            __builtin_prefetch(&items[row[PREFETCH_DISTANCE].item].label);
            __builtin_prefetch(&items[row[PREFETCH_DISTANCE].item].key);
        }
        uint64_t count = functions->order == ORDER_TOTAL ? row->total : row->self.count;
        if (count > functions->largest)
            functions->largest = count;
        if (is_listed(explorer, item))
            list_add(&functions->list, item->key, i);
    }
    list_settle(&functions->list);
    update_panes(functions, explorer, data_changed);
}

static void arrive(void *state, Explorer *explorer)
{
    Functions *functions = state;
    list_forget_choice(&functions->list);
    functions->list.centre = true;
    if (explorer->place.subject)
        list_choose(&functions->list, explorer->place.subject);
}

static void draw_function(void *context, Pen *pen, size_t index)
{
    const Functions *functions = context;
    const Query *query = functions->explorer->query;
    const FunctionRow *row = &functions->rows.items[index];
    const Item *item = &query->items.items[row->item];
    bool by_total = functions->order == ORDER_TOTAL, selected = pen->selected;
    pen->selected = false;
    cells_share(pen, query, row->self.count);
    cells_threads(pen, query, row->self.count);
    cells_change(pen, query, row->self.count, row->self.baseline);
    cells_share(pen, query, row->total);
    cells_threads(pen, query, row->total);
    cells_change(pen, query, row->total, row->baseline_total);
    pen_bar(pen, by_total ? STYLE_FAINT : cells_mark(&row->self).style, functions->bar_width,
            fraction_of(by_total ? row->total : row->self.count, functions->largest));
    pen->selected = selected;
    pen->highlight = functions->explorer->search;
    Pen module = pen_take_right(pen, functions->module_width);
    pen_left(pen, theme_language_style(item->language), pen_room(pen) - 1, item->label);
    pen_left(&module, STYLE_FAINT, pen_room(&module), item->module_label);
}

static void draw_title(Pen *pen, const char *title, bool sorted, int width)
{
    char text[LABEL_SIZE + 64];
    snprintf(text, sizeof text, "%s%s", sorted ? theme_glyph(GLYPH_SORTED) : "", title);
    Style style = sorted ? STYLE_STRONG : STYLE_FAINT;
    if (width)
        pen_right(pen, style, width, text);
    else
        pen_text(pen, style, text);
}

static void draw_list(Functions *functions, const Explorer *explorer, Rect area)
{
    const ViewPlace *place = &explorer->place;
    functions->bar_width = explorer->query->baseline ? 0 : cells_bar_width(area.width);
    functions->module_width =
        place->row_kind == ROWS_FUNCTIONS && area.width >= 70 ? smaller(24, area.width / 5) : 0;
    char name[LABEL_SIZE + 32];
    if (place->row_kind != ROWS_FUNCTIONS)
        snprintf(name, sizeof name, "%s", place->row_kind == ROWS_MODULES ? "Library" : "Process");
    else
        snprintf(name, sizeof name, "Function%s%s", place->library ? " in " : "",
                 place->library ? place->library_label : "");
    Pen pen = list_title_pen(rect_take_top(&area, 1));
    Pen module = pen_take_right(&pen, functions->module_width);
    draw_title(&pen, "Self", functions->order == ORDER_SELF, SHARE_WIDTH);
    cells_threads_title(&pen, explorer->query);
    cells_change_title(&pen, explorer->query);
    draw_title(&pen, "Total", functions->order == ORDER_TOTAL, SHARE_WIDTH);
    cells_threads_title(&pen, explorer->query);
    cells_change_title(&pen, explorer->query);
    pen_bar(&pen, STYLE_FAINT, functions->bar_width, 0);
    draw_title(&pen, name, functions->order == ORDER_NAME, 0);
    pen_text(&module, STYLE_FAINT, "Module");
    list_draw(&functions->list, area, place->pane == PANE_LIST, draw_function, functions);
}

static void draw_caller(void *context, Pen *pen, size_t index)
{
    const Functions *functions = context;
    const Query *query = functions->explorer->query;
    const FunctionRow *row = &functions->callers.items[index];
    const Item *item = &query->items.items[row->item];
    cells_share(pen, query, row->total);
    cells_threads(pen, query, row->total);
    cells_change(pen, query, row->total, row->baseline_total);
    pen->highlight = functions->explorer->search;
    pen_name(pen, theme_language_style(item->language), item->label);
}

static void draw_pane_heading(const Functions *functions, Rect *area, int pane, const char *title)
{
    const Explorer *explorer = functions->explorer;
    char text[LABEL_SIZE];
    snprintf(text, sizeof text, "%s", title);
    if (pane == PANE_CALLERS)
        snprintf(text, sizeof text, "%s of %s", title, selected_item(functions, explorer)->label);
    Pen pen = pen_at(rect_take_top(area, 1), 0);
    pen_heading(&pen, explorer->place.pane == pane ? STYLE_ACCENT : STYLE_PLAIN, text);
}

static void draw_panes(Functions *functions, const Explorer *explorer, Rect callers, Rect descendants)
{
    int pane = explorer->place.pane;
    draw_pane_heading(functions, &callers, PANE_CALLERS, "Callers");
    list_draw(&functions->caller_list, callers, pane == PANE_CALLERS, draw_caller, functions);
    Pen none = list_title_pen(callers);
    pen_text(&none, STYLE_FAINT,
             functions->callers.count || !functions->panes_filled ? "" : "None: stacks start here.");
    char title[64];
    snprintf(title, sizeof title, "Descendants: total, %s%s",
             explorer->query->ticks > 0 ? query_words(explorer->query, "threads, ") : "",
             explorer->query->baseline ? "change" : "self");
    draw_pane_heading(functions, &descendants, PANE_DESCENDANTS, title);
    descendants_draw(&functions->descendants, descendants, pane == PANE_DESCENDANTS, explorer->search);
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    enum { WIDTH_FOR_SIDE_PANES = 150 };
    Functions *functions = state;
    functions->explorer = explorer;
    if (!functions->list.rows.count) {
        draw_notice(area, *explorer->search
                              ? "No row matches the search."
                              : "That library has no selected samples. Esc lists all functions.");
        return;
    }
    Rect callers, descendants;
    if (area.width >= WIDTH_FOR_SIDE_PANES) {
        descendants = area;
        area = rect_take_left(&descendants, area.width / 2);
        draw_divider(rect_take_left(&descendants, 1));
        callers = rect_take_top(&descendants, area.height / 3);
    } else {
        descendants = rect_take_bottom(&area, area.height / 2);
        callers = rect_take_left(&descendants, area.width * 2 / 5);
        draw_divider(rect_take_left(&descendants, 1));
    }
    draw_list(functions, explorer, area);
    draw_panes(functions, explorer, callers, descendants);
}

static List *list_of(Functions *functions, int pane)
{
    return pane == PANE_LIST      ? &functions->list
           : pane == PANE_CALLERS ? &functions->caller_list
                                  : &functions->descendants.list;
}

/* The item under the cursor of the active pane, or NULL. */
static const Item *pointed_item(const Functions *functions, const Explorer *explorer)
{
    if (explorer->place.pane == PANE_CALLERS)
        return item_of(explorer, &functions->callers, list_selected(&functions->caller_list));
    if (explorer->place.pane == PANE_DESCENDANTS)
        return descendants_selected(&functions->descendants);
    return selected_item(functions, explorer);
}

/* Fixes the selection on its row, which the panes and the history then rely on. */
static void hold_selection(Functions *functions, Explorer *explorer)
{
    list_select(&functions->list, functions->list.cursor);
    update_panes(functions, explorer, false);
    if (explorer->place.subject != functions->shown)
        explorer->place.followed = false;
    explorer->place.subject = functions->shown;
}

static void enter(Functions *functions, Explorer *explorer)
{
    const Item *item = pointed_item(functions, explorer);
    ViewPlace place = explorer->place;
    if (!item)
        return;
    if (place.pane == PANE_LIST && place.row_kind != ROWS_MODULES) {
        explorer->place.pane = functions->callers.count ? PANE_CALLERS : PANE_DESCENDANTS;
        return;
    }
    if (place.pane == PANE_LIST) {
        place.library = item->module_key;
        snprintf(place.library_label, sizeof place.library_label, "%s", item->label);
        place.subject = 0;
    } else {
        place.library = place.library == item->module_key ? place.library : 0;
        place.subject = item->function_key;
        place.followed = true;
    }
    place.row_kind = ROWS_FUNCTIONS;
    explorer_go(explorer, &place);
}

static void change_rows(Functions *functions, Explorer *explorer)
{
    ViewPlace *place = &explorer->place;
    place->row_kind = place->row_kind == ROWS_FUNCTIONS ? ROWS_MODULES
                      : place->row_kind == ROWS_MODULES ? ROWS_PROCESSES
                                                        : ROWS_FUNCTIONS;
    place->pane = PANE_LIST;
    place->library = place->subject = 0;
    list_forget_choice(&functions->list);
    explorer->rows_are_stale = true;
}

static bool act(void *state, Explorer *explorer, Action action)
{
    Functions *functions = state;
    int *pane = &explorer->place.pane;
    if (action == ACTION_GROUP) {
        change_rows(functions, explorer);
        return true;
    }
    if (action == ACTION_SORT) {
        functions->order = (functions->order + 1) % (ORDER_NAME + 1);
        rank_functions(explorer->query, functions->kind, functions->order, &functions->rows);
        explorer->rows_are_stale = true;
        /* The point of sorting is to see what comes first. */
        if (!explorer->view_was_used)
            list_forget_choice(&functions->list);
        return true;
    }
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        *pane = (*pane + PANE_COUNT + (action == ACTION_RIGHT ? 1 : -1)) % PANE_COUNT;
    else if (action == ACTION_ESCAPE && *pane != PANE_LIST)
        *pane = PANE_LIST;
    else if (descendants_act(&functions->descendants, action))
        *pane = PANE_DESCENDANTS;
    else if (action != ACTION_ENTER && !list_act(list_of(functions, *pane), action))
        return false;
    hold_selection(functions, explorer);
    if (action == ACTION_ENTER)
        enter(functions, explorer);
    return true;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    for (int pane = 0; pane < PANE_COUNT; pane++) {
        Click result = list_click(list_of(state, pane), y, x);
        if (result == CLICK_MISSED)
            continue;
        if (pane != explorer->place.pane)
            result = CLICK_SELECTED;
        explorer->place.pane = pane;
        hold_selection(state, explorer);
        return result;
    }
    return CLICK_MISSED;
}

static Key subject(const void *state, const Explorer *explorer)
{
    const Item *item = selected_item(state, explorer);
    return item && explorer->place.row_kind == ROWS_FUNCTIONS ? item->function_key : 0;
}

static void deinit(void *state)
{
    Functions *functions = state;
    VECTOR_FREE(&functions->rows);
    VECTOR_FREE(&functions->callers);
    list_deinit(&functions->list);
    list_deinit(&functions->caller_list);
    descendants_deinit(&functions->descendants);
}

const View functions_view = {
    .name = "Functions",
    .state_size = sizeof(Functions),
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
    .arrive = arrive,
    .subject = subject,
};
