/* The hottest stacks, and the selected one in full. */
#include "query/rank.h"
#include "tui/cells.h"
#include "tui/search.h"
#include "tui/views.h"

typedef struct {
    StackRows rows;
    uint64_t generation;
    List list;
    size_t marked;        /* a frame of the selected stack */
    size_t deepest;       /* of the rows */
    size_t deepest_whole; /* when they were last whole */
    uint64_t hottest;
    VECTOR(Key) kin; /* after a change of shape: the frames of the stack that was selected, leaf first */

    /* While drawing. */
    const Explorer *explorer;
    int count_width, bar_width, group_width;
} Stacks;

static const Path *selected_path(const Stacks *stacks)
{
    const ListRow *row = list_selected(&stacks->list);
    return row ? &stacks->rows.items[row->index] : NULL;
}

static size_t marked_frame(const Stacks *stacks, const Path *path)
{
    return stacks->marked < path->own_depth ? stacks->marked : path->own_depth - 1;
}

static void remember_kin(Stacks *stacks, const Query *query)
{
    const Path *path = selected_path(stacks);
    stacks->kin.count = 0;
    for (size_t i = 0; path && stacks->list.has_chosen && i < path->own_depth; i++)
        VECTOR_PUSH(&stacks->kin, query->items.items[path->items[i]].label_key);
}

/* Selects the hottest row that the stack of old was collapsed into, or split into. */
static void select_kin(Stacks *stacks, const Query *query)
{
    for (size_t position = 0; position < stacks->list.rows.count && stacks->kin.count; position++) {
        const Path *path = &stacks->rows.items[stacks->list.rows.items[position].index];
        size_t shared = 0;
        while (shared < path->own_depth && shared < stacks->kin.count &&
               query->items.items[path->items[shared]].label_key == stacks->kin.items[shared])
            shared++;
        if (shared == path->own_depth || shared == stacks->kin.count) {
            list_select(&stacks->list, position);
            break;
        }
    }
    stacks->kin.count = 0;
}

static void update(void *state, Explorer *explorer)
{
    Stacks *stacks = state;
    const Query *query = explorer->query;
    if (stacks->generation != explorer->generation)
        rank_stacks(query, &stacks->rows);
    stacks->generation = explorer->generation;
    const Waiter *waiter = &explorer->place.waiter;
    bool *matches = search_items(explorer->search, query);
    list_clear(&stacks->list);
    stacks->deepest = stacks->hottest = 0;
    for (size_t i = 0; i < stacks->rows.count; i++) {
        const Path *path = &stacks->rows.items[i];
        if (path->own_depth > stacks->deepest)
            stacks->deepest = path->own_depth;
        if (path->tally.count > stacks->hottest)
            stacks->hottest = path->tally.count;
        if (search_matches_stack(matches, path->items, path->depth) &&
            (!waiter->depth || waiter_is_in(waiter, query, path)))
            list_add(&stacks->list, path->label_key, i);
    }
    free(matches);
    list_settle(&stacks->list);
    select_kin(stacks, query);
}

static void draw_row(void *context, Pen *pen, size_t index)
{
    const Stacks *stacks = context;
    const Query *query = stacks->explorer->query;
    const Path *path = &stacks->rows.items[index];
    Mark mark = cells_mark(&path->tally);
    bool selected = pen->selected;
    pen->selected = false;
    if (query->baseline) {
        pen_right(pen, STYLE_FAINT, SHARE_WIDTH,
                  figure_share(path->tally.baseline, query->total.baseline).text);
        cells_share(pen, query, path->tally.count);
        cells_threads(pen, query, path->tally.count);
        cells_change(pen, query, path->tally.count, path->tally.baseline);
    } else {
        pen_right(pen, STYLE_FAINT, stacks->count_width, figure_count(path->tally.count).text);
        cells_share(pen, query, path->tally.count);
        cells_threads(pen, query, path->tally.count);
        pen_bar(pen, mark.style, stacks->bar_width, fraction_of(path->tally.count, stacks->hottest));
    }
    if (tally_knows_states(&query->total))
        pen_left(pen, mark.style, MARK_WIDTH, mark.word);
    pen->selected = selected;
    pen->highlight = stacks->explorer->search;
    if (path->group != NO_ID)
        pen_left(pen, STYLE_FAINT, stacks->group_width, query->items.items[path->group].label);
    if (stacks->explorer->place.waiter.depth && !waiter_start(query, path))
        pen_text(pen, STYLE_FAINT, "[no known holder] ");
    cells_stack(pen, query, path->items, path->own_depth);
}

static void measure(Stacks *stacks, const Query *query, int width)
{
    enum { ROWS_MEASURED = 200 };
    stacks->count_width = larger(draw_width("Count"), draw_width(figure_count(stacks->hottest).text));
    stacks->bar_width = cells_bar_width(query->ticks > 0 ? width - THREADS_WIDTH : width);
    stacks->group_width = 0;
    for (size_t i = 0; i < stacks->rows.count && i < ROWS_MEASURED; i++)
        if (stacks->rows.items[i].group != NO_ID)
            stacks->group_width = larger(stacks->group_width,
                                         draw_width(query->items.items[stacks->rows.items[i].group].label));
    stacks->group_width = smaller(stacks->group_width, width / 4);
}

static void draw_titles(const Stacks *stacks, const Query *query, Pen pen)
{
    if (query->baseline) {
        pen_right(&pen, STYLE_FAINT, SHARE_WIDTH, "Before");
        pen_right(&pen, STYLE_FAINT, SHARE_WIDTH, "Now");
        cells_threads_title(&pen, query);
        cells_change_title(&pen, query);
    } else {
        pen_right(&pen, STYLE_FAINT, stacks->count_width, "Count");
        pen_right(&pen, STYLE_FAINT, SHARE_WIDTH, "Share");
        cells_threads_title(&pen, query);
        pen_bar(&pen, STYLE_FAINT, stacks->bar_width, 0);
    }
    if (tally_knows_states(&query->total))
        pen_left(&pen, STYLE_FAINT, MARK_WIDTH, "State");
    if (stacks->group_width)
        pen_left(&pen, STYLE_FAINT, stacks->group_width, "In");
    pen_text(&pen, STYLE_FAINT,
             query->baseline ? "Stack, leaf first; ~ is within noise" : "Stack, leaf first");
}

static void draw_selected(const Stacks *stacks, const Explorer *explorer, Rect pane)
{
    const Path *path = selected_path(stacks);
    char breakdown[BREAKDOWN_SIZE], title[BREAKDOWN_SIZE + 5 * sizeof(Figure)];
    cells_breakdown(&path->tally, breakdown);
    snprintf(title, sizeof title, "Stack %s of %s: %s%s%s", figure_count(stacks->list.cursor + 1).text,
             figure_count(stacks->list.rows.count).text, figure_of(path->tally.count, "sample").text,
             cells_threads_aside(explorer->query, path->tally.count).text, breakdown);
    Pen heading = pen_at(rect_take_top(&pane, 1), 0);
    pen_heading(&heading, STYLE_PLAIN, title);
    cells_full_stack(pane, explorer->query, path->items, path->depth, marked_frame(stacks, path),
                     explorer->search);
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    Stacks *stacks = state;
    stacks->explorer = explorer;
    if (!stacks->list.rows.count) {
        draw_notice(area, !*explorer->search ? "That stack has no selected samples now. Esc lists all stacks."
                          : explorer->query->idle
                              ? query_words(explorer->query,
                                            "No stack matches the search. I shows the idle threads too.")
                              : "No stack matches the search.");
        return;
    }
    const Path *path = selected_path(stacks);
    int lines = cells_stack_lines(area.width, explorer->query, path->items, path->depth);
    draw_selected(stacks, explorer, cells_take_stack_pane(&area, stacks->list.rows.count, lines));
    measure(stacks, explorer->query, area.width);
    draw_titles(stacks, explorer->query, list_title_pen(rect_take_top(&area, 1)));
    list_draw(&stacks->list, area, true, draw_row, stacks);
}

/* From whole stacks, the first step is to a depth at which rows are short enough to read. */
static void change_depth(Stacks *stacks, Explorer *explorer, bool deeper)
{
    enum { FIRST_CUT = 8, LAST_CUT = 16 };
    size_t *depth = &explorer->selection.depth;
    if (explorer->place.waiter.depth) {
        explorer_tell(explorer, "The stacks of holders are always whole.");
        return;
    }
    if (deeper ? !*depth : *depth == 1 || stacks->deepest <= 1) {
        explorer_tell(explorer, deeper ? "The stacks are whole already." : "Only the leaves are left.");
        return;
    }
    if (!*depth)
        stacks->deepest_whole = stacks->deepest;
    if (deeper)
        *depth = stacks->deepest < *depth || *depth + 1 == stacks->deepest_whole || *depth >= LAST_CUT
                     ? 0
                     : *depth + 1;
    else if (!*depth)
        *depth = stacks->deepest > FIRST_CUT ? FIRST_CUT : stacks->deepest - 1;
    else
        *depth = (stacks->deepest < *depth ? stacks->deepest : *depth) - 1;
    remember_kin(stacks, explorer->query);
}

static void change_split(Stacks *stacks, Explorer *explorer)
{
    unsigned *splits = &explorer->selection.splits;
    *splits = !*splits                ? BY_THREAD
              : *splits == BY_THREAD  ? BY_PROCESS
              : *splits == BY_PROCESS ? BY_WAIT
              : *splits == BY_WAIT    ? BY_OBJECT
                                      : 0;
    explorer->place.waiter = (Waiter){0};
    remember_kin(stacks, explorer->query);
}

static void go_to_holders(Stacks *stacks, Explorer *explorer, const Path *path)
{
    const Query *query = explorer->query;
    if (waiter_start(query, path)) {
        explorer_tell(explorer, "This row starts with its holder's stack already.");
    } else if (explorer->applied.module) {
        explorer_tell(explorer, "The module filter hides where a holder's stack starts; c clears it.");
    } else if (explorer->applied.blame || !explorer->summary.knows_holders ||
               (!tally_asleep(&path->tally) && !path->tally.gil[GIL_WAITING])) {
        explorer_tell(explorer, "%s",
                      query_words(explorer->query, "No thread is known to hold up this stack."));
    } else {
        ViewPlace place = explorer->place;
        const Item *items = query->items.items;
        place.waiter = waiter_of(query, path, explorer->applied.depth);
        place.blames = place.starts_at_top = true;
        snprintf(place.waiter_label, sizeof place.waiter_label, "%s%s%s", items[path->items[0]].label,
                 path->own_depth > 1 ? ":" : "", path->own_depth > 1 ? items[path->items[1]].label : "");
        list_select(&stacks->list, stacks->list.cursor);
        explorer_go(explorer, &place);
    }
}

static void arrive(void *state, Explorer *explorer)
{
    Stacks *stacks = state;
    if (explorer->place.row)
        list_choose(&stacks->list, explorer->place.row);
    else if (explorer->place.starts_at_top)
        list_forget_choice(&stacks->list);
}

static Key chosen_row(const void *state)
{
    return list_choice(&((const Stacks *)state)->list);
}

static Key subject(const void *state, const Explorer *explorer)
{
    const Path *path = selected_path(state);
    return path ? explorer->query->items.items[path->items[marked_frame(state, path)]].function_key : 0;
}

static bool act(void *state, Explorer *explorer, Action action)
{
    Stacks *stacks = state;
    const Path *path = selected_path(stacks);
    if (list_act(&stacks->list, action)) {
        stacks->marked = 0;
    } else if (action == ACTION_MORE || action == ACTION_LESS) {
        change_depth(stacks, explorer, action == ACTION_MORE);
    } else if (action == ACTION_GROUP) {
        change_split(stacks, explorer);
    } else if (path && (action == ACTION_LEFT || action == ACTION_RIGHT)) {
        size_t marked = marked_frame(stacks, path);
        stacks->marked = action == ACTION_RIGHT ? marked + 1 : marked - (marked > 0);
        list_select(&stacks->list, stacks->list.cursor);
    } else if (path && action == ACTION_HOLDER) {
        stacks->marked = 0;
        go_to_holders(stacks, explorer, path);
    } else if (path && action == ACTION_ENTER) {
        list_select(&stacks->list, stacks->list.cursor);
        explorer_open_function(explorer, subject(stacks, explorer));
    } else {
        return false;
    }
    return true;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    Stacks *stacks = state;
    (void)explorer;
    Click result = list_click(&stacks->list, y, x);
    if (result == CLICK_SELECTED)
        stacks->marked = 0;
    return result;
}

static void deinit(void *state)
{
    Stacks *stacks = state;
    VECTOR_FREE(&stacks->rows);
    VECTOR_FREE(&stacks->kin);
    list_deinit(&stacks->list);
}

const View stacks_view = {
    .name = "Stacks",
    .state_size = sizeof(Stacks),
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
    .arrive = arrive,
    .subject = subject,
    .chosen_row = chosen_row,
};
