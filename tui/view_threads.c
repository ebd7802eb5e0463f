/* Processes and their threads: how each spends its time, what it did lately, and where it is now. */
#include "tui/cells.h"
#include "tui/search.h"
#include "tui/thread_table.h"
#include "tui/views.h"

/* Sets a process's key apart from a thread's. */
#define PROCESS_KEY (UINT64_C(1) << 63)

enum { ID_WIDTH = 7, STATE_COLUMN = 7, DISK_COLUMN = 6, GIL_COLUMN = 8 };

typedef struct {
    ThreadTable table;
    List list;
    size_t marked;
    int widest_name;
    int32_t sought; /* the tid of a holder, for the next update to select; or 0 */

    /* While drawing. */
    const Explorer *explorer;
    int name_width, strip_width;
    bool shows_disk, shows_gil;
} Threads;

static const struct {
    Glyph glyph;
    Style style;
    const char *word;
} activities[ACTIVITY_COUNT] = {
    [ACTIVITY_RUNNING] = {GLYPH_RUNNING, STYLE_RUNNING, "running"},
    [ACTIVITY_HOLDS_GIL] = {GLYPH_HOLDS_GIL, STYLE_RUNNING, "GIL held"},
    [ACTIVITY_WANTS_GIL] = {GLYPH_WANTS_GIL, STYLE_GIL, "GIL wait"},
    [ACTIVITY_WAITING] = {GLYPH_WAITING, STYLE_WAITING, "waiting"},
    [ACTIVITY_DISK] = {GLYPH_DISK, STYLE_DISK, "disk"},
};

static bool matches_search(const Threads *threads, const TableRow *row, const char *search, const bool *items)
{
    char id[16];
    snprintf(id, sizeof id, "%d", row_id(row));
    return search_matches(search, row->name) || search_matches(search, id) ||
           (row->depth &&
            search_matches_stack(items, threads->table.stacks.items + row->stack_start, row->depth));
}

static void select_sought(Threads *threads, Explorer *explorer)
{
    int32_t tid = threads->sought;
    threads->sought = 0;
    for (size_t position = 0; position < threads->list.rows.count; position++) {
        const TableRow *row = &threads->table.rows.items[threads->list.rows.items[position].index];
        if (!row_is_process(row) && row_id(row) == tid) {
            list_select(&threads->list, position);
            return;
        }
    }
    explorer_tell(explorer, "Its holder, %s %d, is not sampled or does not pass the filters.",
                  track_noun(explorer->applied.tasks), tid);
}

static void update(void *state, Explorer *explorer)
{
    Threads *threads = state;
    thread_table_fill(&threads->table, explorer->query);
    threads->widest_name = draw_width(" Thread");
    bool *items = search_items(explorer->search, explorer->query);
    list_clear(&threads->list);
    for (size_t i = 0; i < threads->table.rows.count; i++) {
        const TableRow *row = &threads->table.rows.items[i];
        threads->widest_name = larger(threads->widest_name, draw_width(row->name) + !row_is_process(row));
        if (row_is_process(row) && explorer->status.process_entries == 1)
            continue;
        if (explorer->applied.only_object && !row->tally.count)
            continue;
        if (matches_search(threads, row, explorer->search, items))
            list_add(&threads->list,
                     row_is_process(row) ? PROCESS_KEY | row->thread->process.serial
                                         : row->thread->thread.serial,
                     i);
    }
    free(items);
    list_settle(&threads->list);
    if (threads->sought)
        select_sought(threads, explorer);
}

static const TableRow *selected_row(const Threads *threads)
{
    const ListRow *row = list_selected(&threads->list);
    return row ? &threads->table.rows.items[row->index] : NULL;
}

static void draw_part(Pen *pen, Style style, int width, const Tally *tally, uint64_t count)
{
    const char *none = tally->states[STATE_UNKNOWN] ? "?" : "-";
    pen_right(pen, count ? style : STYLE_FAINT, width, count ? figure_share(count, tally->count).text : none);
}

static void draw_strip(const Threads *threads, Pen *pen, const TableRow *row)
{
    if (!threads->strip_width)
        return;
    Pen strip = pen_take(pen, threads->strip_width + 1);
    for (int i = STRIP_LENGTH - threads->strip_width; i < STRIP_LENGTH && !row_is_process(row); i++) {
        Activity activity = row->thread->strip[i];
        pen_text(&strip, activities[activity].style,
                 activity ? theme_glyph(activities[activity].glyph) : " ");
    }
}

static void draw_remark(Pen *pen, const TableRow *row)
{
    const Thread *thread = &row->thread->thread;
    if (thread->holder && !thread->exited)
        pen_format(pen, STYLE_WAITING, "[behind %d] ", thread->holder);
    else if (row_is_idle(row))
        pen_text(pen, STYLE_FAINT, "[idle] ");
    else if (row->tally.queued > row->tally.count / 2)
        pen_text(pen, STYLE_QUEUED, "[queued] ");
}

static void draw_row(void *context, Pen *pen, size_t index)
{
    const Threads *threads = context;
    const Query *query = threads->explorer->query;
    const TableRow *row = &threads->table.rows.items[index];
    bool exited = !row_is_process(row) && row->thread->thread.exited;
    char id[16] = "-";
    if (row_id(row))
        snprintf(id, sizeof id, "%d", row_id(row));
    pen_right(pen, STYLE_FAINT, ID_WIDTH, id);
    pen->highlight = threads->explorer->search;
    pen_text(pen, STYLE_PLAIN, row_is_process(row) ? "" : " ");
    pen_left(pen, row_is_process(row) ? STYLE_STRONG : STYLE_PLAIN,
             threads->name_width - !row_is_process(row), row->name);
    pen->selected = false;
    draw_part(pen, STYLE_RUNNING, STATE_COLUMN, &row->tally, row->tally.states[STATE_RUNNING]);
    draw_part(pen, STYLE_WAITING, STATE_COLUMN, &row->tally, row->tally.states[STATE_WAITING]);
    if (threads->shows_disk)
        draw_part(pen, STYLE_DISK, DISK_COLUMN, &row->tally, row->tally.states[STATE_DISK]);
    for (GilRole role = GIL_HELD; threads->shows_gil && role <= GIL_WAITING; role++)
        draw_part(pen, STYLE_GIL, GIL_COLUMN, &row->tally, row->tally.gil[role]);
    draw_strip(threads, pen, row);
    if (row_is_process(row))
        return;
    draw_remark(pen, row);
    if (!status_shows_present(&threads->explorer->status))
        cells_stack(pen, query, &row->thread->hottest, row->thread->hottest != NO_ID);
    else if (exited)
        pen_text(pen, STYLE_FAINT, "exited");
    else if (row->depth)
        cells_stack(pen, query, threads->table.stacks.items + row->stack_start, row->depth);
}

static void draw_titles(Threads *threads, const Explorer *explorer, Pen pen)
{
    enum { LEAST_STRIP_WIDTH = 6, REMARK_WIDTH = 16 };
    const Tally *total = &explorer->query->total;
    threads->shows_disk = total->states[STATE_DISK] > 0;
    threads->shows_gil = explorer->status.gil.kind == GIL_PRESENT;
    threads->name_width = smaller(threads->widest_name, larger(8, pen_room(&pen) / 5));
    pen_right(&pen, threads->table.sort == SORT_BY_ID ? STYLE_STRONG : STYLE_FAINT, ID_WIDTH, "Id");
    pen_left(&pen, threads->table.sort == SORT_BY_NAME ? STYLE_STRONG : STYLE_FAINT, threads->name_width,
             query_words(threads->explorer->query, " Thread"));
    pen_right(&pen, threads->table.sort == SORT_BY_RUNNING ? STYLE_STRONG : STYLE_FAINT, STATE_COLUMN,
              "Running");
    pen_right(&pen, STYLE_FAINT, STATE_COLUMN, "Waiting");
    if (threads->shows_disk)
        pen_right(&pen, STYLE_FAINT, DISK_COLUMN, "Disk");
    if (threads->shows_gil) {
        pen_right(&pen, STYLE_FAINT, GIL_COLUMN, "GIL held");
        pen_right(&pen, STYLE_FAINT, GIL_COLUMN, "GIL wait");
    }
    threads->strip_width =
        explorer->status.live && !explorer->status.is_past
            ? smaller(larger(LEAST_STRIP_WIDTH, (pen_room(&pen) - REMARK_WIDTH) / 3), STRIP_LENGTH)
            : 0;
    if (threads->strip_width)
        pen_left(&pen, STYLE_FAINT, threads->strip_width, "Lately");
    pen_text(&pen, STYLE_FAINT, status_shows_present(&explorer->status) ? "Now in" : "Mostly in");
}

static void draw_legend(const Threads *threads, Pen *pen)
{
    for (Activity activity = ACTIVITY_COUNT - 1; threads->strip_width && activity; activity--) {
        bool about_gil = activity == ACTIVITY_HOLDS_GIL || activity == ACTIVITY_WANTS_GIL;
        int width = draw_width(activities[activity].word) + 3;
        if ((about_gil && !threads->shows_gil) || (activity == ACTIVITY_DISK && !threads->shows_disk))
            continue;
        Pen part = pen_take_right(pen, width);
        pen_format(&part, activities[activity].style, " %s %s", theme_glyph(activities[activity].glyph),
                   activities[activity].word);
    }
}

static void draw_selected(const Threads *threads, const Explorer *explorer, Rect pane)
{
    const TableRow *row = selected_row(threads);
    bool current = status_shows_present(&explorer->status) && !row->thread->thread.exited;
    char title[LABEL_SIZE];
    snprintf(title, sizeof title, "%s %s",
             row_is_process(row)        ? "Process"
             : current                  ? "Stack of"
             : explorer->status.is_past ? "Last stack in the range of"
                                        : "Last stack of",
             row->name);
    Pen heading = pen_at(rect_take_top(&pane, 1), 0);
    if (pane.width >= 70)
        draw_legend(threads, &heading);
    pen_heading(&heading, STYLE_PLAIN, title);
    Pen pen = list_title_pen(pane);
    if (row->depth)
        cells_full_stack(pane, explorer->query, threads->table.stacks.items + row->stack_start, row->depth,
                         threads->marked, explorer->search);
    else
        pen_text(&pen, STYLE_FAINT, row_is_process(row) ? "Enter restricts all views to it." : "Unknown.");
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    Threads *threads = state;
    threads->explorer = explorer;
    if (!threads->list.rows.count) {
        draw_notice(area, !*explorer->search && explorer->applied.only_object
                              ? query_words(explorer->query, "No selected thread waited for that.")
                          : threads->table.rows.count
                              ? query_words(explorer->query, "No thread matches the search.")
                          : explorer->status.has_range
                              ? query_words(explorer->query, "No thread was sampled in that time.")
                              : query_words(explorer->query, "No thread has been sampled."));
        return;
    }
    Rect pane = cells_take_stack_pane(&area, threads->list.rows.count, 0);
    draw_titles(threads, explorer, list_title_pen(rect_take_top(&area, 1)));
    list_draw(&threads->list, area, true, draw_row, threads);
    draw_selected(threads, explorer, pane);
}

static void toggle_restriction(Explorer *explorer, const TableRow *row)
{
    ViewPlace place = explorer->place;
    uint64_t thread = row_is_process(row) ? 0 : row->thread->thread.serial;
    uint64_t process = row_is_process(row) ? row->thread->process.serial : 0;
    bool undo = place.only_thread == thread && place.only_process == process;
    place.only_thread = undo ? 0 : thread;
    place.only_process = undo ? 0 : process;
    snprintf(place.only_label, sizeof place.only_label, row_id(row) ? "%s %.200s (%d)" : "%s %.200s",
             row_is_process(row) ? "process" : track_noun(explorer->applied.tasks), row->name, row_id(row));
    explorer_go(explorer, &place);
}

/* Lifts whatever could hide the holder's row. */
static void go_to_holder(Threads *threads, Explorer *explorer, const TableRow *row)
{
    if (explorer->status.is_past) {
        explorer_tell(explorer, "What holds it up is known only for its latest sample. H in Stacks "
                                "shows the holders in the range.");
        return;
    }
    if (row_is_process(row) || !row->thread->thread.holder) {
        explorer_tell(explorer, "%s",
                      query_words(explorer->query, "No thread is known to hold it up in its latest sample."));
        return;
    }
    ViewPlace place = explorer->place;
    place.only_thread = place.only_process = place.only_object = 0;
    explorer->search[0] = '\0';
    list_select(&threads->list, threads->list.cursor);
    threads->sought = row->thread->thread.holder;
    threads->marked = 0;
    explorer_go(explorer, &place);
}

static void arrive(void *state, Explorer *explorer)
{
    Threads *threads = state;
    if (explorer->place.row)
        list_choose(&threads->list, explorer->place.row);
}

static Key chosen_row(const void *state)
{
    return list_choice(&((const Threads *)state)->list);
}

static bool act(void *state, Explorer *explorer, Action action)
{
    Threads *threads = state;
    const TableRow *row = selected_row(threads);
    if (list_act(&threads->list, action)) {
        threads->marked = 0;
    } else if (action == ACTION_SORT) {
        threads->table.sort = (threads->table.sort + 1) % SORT_COUNT;
        explorer->rows_are_stale = true;
    } else if (row && action == ACTION_RIGHT) {
        threads->marked += threads->marked + 1 < row->depth;
    } else if (row && action == ACTION_LEFT) {
        threads->marked -= threads->marked > 0;
    } else if (row && action == ACTION_HOLDER) {
        go_to_holder(threads, explorer, row);
    } else if (row && action == ACTION_ENTER) {
        list_select(&threads->list, threads->list.cursor);
        toggle_restriction(explorer, row);
    } else {
        return false;
    }
    return true;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    (void)explorer;
    return list_click(&((Threads *)state)->list, y, x);
}

static void deinit(void *state)
{
    Threads *threads = state;
    thread_table_deinit(&threads->table);
    list_deinit(&threads->list);
}

const View threads_view = {
    .name = "Threads",
    .state_size = sizeof(Threads),
    .reads_profile = true,
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
    .arrive = arrive,
    .chosen_row = chosen_row,
};
