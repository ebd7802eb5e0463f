/* Processes and their threads: how each spends its time, what it did lately, and where it is now. */
#include <string.h>

#include "base/alloc.h"
#include "profile/threads.h"
#include "tui/cells.h"
#include "tui/search.h"
#include "tui/view.h"

/* Sets a process's key apart from a thread's. */
#define PROCESS_KEY (UINT64_C(1) << 63)

enum { ID_WIDTH = 7, STATE_COLUMN = 7, DISK_COLUMN = 6, GIL_COLUMN = 8 };

typedef enum { BY_RUNNING, BY_ID, BY_NAME, SORT_COUNT } Sort;

typedef struct {
    const ThreadRow *thread; /* for a process, the first of its threads */
    size_t thread_count;     /* 0 but for a process */
    char *name;
    Tally tally;
    size_t stack_start, depth; /* in `stacks` */
} Row;

typedef struct {
    ThreadRows threads;
    VECTOR(Row) rows;
    ItemIds stacks;
    List list;
    Sort sort;
    size_t marked;
    int name_width;

    /* While drawing. */
    const Explorer *explorer;
    int strip_width;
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

static bool is_process(const Row *row)
{
    return row->thread_count > 0;
}

static void clear_rows(Threads *threads)
{
    VECTOR_FOR_EACH (row, &threads->rows)
        free(row->name);
    threads->rows.count = threads->stacks.count = 0;
    threads->name_width = draw_width("Thread") + 1;
}

static Row name_row(Threads *threads, Row row, const char *name)
{
    row.name = xstrdup(*name ? name : "?");
    threads->name_width = larger(threads->name_width, draw_width(row.name) + !is_process(&row));
    return row;
}

static void add_thread(Threads *threads, const Explorer *explorer, const ThreadRow *thread)
{
    ItemIds stack = {0};
    /* Other tools' files do not say which sample came last. */
    if (explorer->status.run.ticks)
        threads_latest_stack(explorer->query, thread->id, &stack);
    Row row = {thread, .tally = thread->tally, .stack_start = threads->stacks.count, .depth = stack.count};
    VECTOR_PUSH(&threads->rows,
                name_row(threads, row, profile_string(explorer->query->profile, thread->thread.name)));
    VECTOR_FOR_EACH (item, &stack)
        VECTOR_PUSH(&threads->stacks, *item);
    VECTOR_FREE(&stack);
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
    const Row *left = left_row, *right = right_row;
    Sort sort = *(Sort *)context;
    uint64_t left_running = left->tally.states[STATE_RUNNING],
             right_running = right->tally.states[STATE_RUNNING];
    if (sort == BY_RUNNING && left_running != right_running)
        return left_running < right_running ? 1 : -1;
    int order = sort == BY_NAME ? strverscmp(left->name, right->name) : 0;
    return order ? order : (left->thread > right->thread) - (left->thread < right->thread);
}

/* Each process, and then its threads. */
static void add_rows(Threads *threads, const Explorer *explorer)
{
    VECTOR(Row) processes = {0};
    VECTOR_FOR_EACH (thread, &threads->threads) {
        if (!processes.count || thread[-1].process.serial != thread->process.serial)
            VECTOR_PUSH(&processes, (Row){.thread = thread});
        processes.items[processes.count - 1].thread_count++;
        tally_add(&processes.items[processes.count - 1].tally, &thread->tally);
    }
    VECTOR_FOR_EACH (process, &processes)
        *process = name_row(threads, *process,
                            profile_string(explorer->query->profile, process->thread->process.name));
    if (processes.count)
        qsort_r(processes.items, processes.count, sizeof(Row), compare_rows, &threads->sort);
    VECTOR_FOR_EACH (process, &processes) {
        VECTOR_PUSH(&threads->rows, *process);
        size_t first = threads->rows.count;
        for (size_t i = 0; i < process->thread_count; i++)
            add_thread(threads, explorer, &process->thread[i]);
        qsort_r(threads->rows.items + first, process->thread_count, sizeof(Row), compare_rows,
                &threads->sort);
    }
    VECTOR_FREE(&processes);
}

static int32_t id_of(const Row *row)
{
    return is_process(row) ? row->thread->process.pid : row->thread->thread.tid;
}

static bool matches_search(const Threads *threads, const Row *row, const char *search, const bool *items)
{
    char id[16];
    snprintf(id, sizeof id, "%d", id_of(row));
    return search_matches(search, row->name) || search_matches(search, id) ||
           (row->depth && search_matches_stack(items, threads->stacks.items + row->stack_start, row->depth));
}

static void update(void *state, Explorer *explorer)
{
    Threads *threads = state;
    clear_rows(threads);
    threads_list(explorer->query, &threads->threads);
    add_rows(threads, explorer);
    bool *items = search_items(explorer->search, explorer->query);
    list_clear(&threads->list);
    for (size_t i = 0; i < threads->rows.count; i++) {
        const Row *row = &threads->rows.items[i];
        if (is_process(row) && explorer->status.process_count == 1)
            continue;
        if (matches_search(threads, row, explorer->search, items))
            list_add(&threads->list,
                     is_process(row) ? PROCESS_KEY | row->thread->process.serial : row->thread->thread.serial,
                     i);
    }
    free(items);
    list_settle(&threads->list);
}

static const Row *selected_row(const Threads *threads)
{
    const ListRow *row = list_selected(&threads->list);
    return row ? &threads->rows.items[row->index] : NULL;
}

static void draw_part(Pen *pen, Style style, int width, const Tally *tally, uint64_t count)
{
    const char *none = tally->states[STATE_UNKNOWN] ? "?" : "-";
    pen_right(pen, count ? style : STYLE_FAINT, width, count ? figure_share(count, tally->count).text : none);
}

static void draw_strip(const Threads *threads, Pen *pen, const Row *row)
{
    if (!threads->strip_width)
        return;
    Pen strip = pen_take(pen, threads->strip_width + 1);
    for (int i = STRIP_LENGTH - threads->strip_width; i < STRIP_LENGTH && !is_process(row); i++) {
        Activity activity = row->thread->strip[i];
        pen_text(&strip, activities[activity].style,
                 activity ? theme_glyph(activities[activity].glyph) : " ");
    }
}

static void draw_row(void *context, Pen *pen, size_t index)
{
    const Threads *threads = context;
    const Query *query = threads->explorer->query;
    const Row *row = &threads->rows.items[index];
    bool exited = !is_process(row) && row->thread->thread.exited;
    char id[16] = "-";
    if (id_of(row))
        snprintf(id, sizeof id, "%d", id_of(row));
    pen_right(pen, STYLE_FAINT, ID_WIDTH, id);
    pen->highlight = threads->explorer->search;
    pen_text(pen, STYLE_PLAIN, is_process(row) ? "" : " ");
    pen_left(pen, is_process(row) ? STYLE_STRONG : STYLE_PLAIN, threads->name_width - !is_process(row),
             row->name);
    pen->selected = false;
    draw_part(pen, STYLE_RUNNING, STATE_COLUMN, &row->tally, row->tally.states[STATE_RUNNING]);
    draw_part(pen, STYLE_WAITING, STATE_COLUMN, &row->tally, row->tally.states[STATE_WAITING]);
    if (threads->shows_disk)
        draw_part(pen, STYLE_DISK, DISK_COLUMN, &row->tally, row->tally.states[STATE_DISK]);
    for (GilRole role = GIL_HELD; threads->shows_gil && role <= GIL_WAITING; role++)
        draw_part(pen, STYLE_GIL, GIL_COLUMN, &row->tally, row->tally.gil[role]);
    draw_strip(threads, pen, row);
    if (is_process(row))
        return;
    if (!status_is_recording(&threads->explorer->status))
        cells_stack(pen, query, &row->thread->hottest, row->thread->hottest != NO_ID);
    else if (exited)
        pen_text(pen, STYLE_FAINT, "exited");
    else if (row->depth)
        cells_stack(pen, query, threads->stacks.items + row->stack_start, row->depth);
}

static void draw_titles(Threads *threads, const Explorer *explorer, Pen pen)
{
    enum { LEAST_STRIP_WIDTH = 6 };
    const Tally *total = &explorer->query->total;
    threads->shows_disk = total->states[STATE_DISK] > 0;
    threads->shows_gil = explorer->status.gil.kind == GIL_PRESENT;
    threads->name_width = smaller(threads->name_width, larger(8, pen_room(&pen) / 5));
    pen_right(&pen, threads->sort == BY_ID ? STYLE_STRONG : STYLE_FAINT, ID_WIDTH, "Id");
    pen_left(&pen, threads->sort == BY_NAME ? STYLE_STRONG : STYLE_FAINT, threads->name_width, " Thread");
    pen_right(&pen, threads->sort == BY_RUNNING ? STYLE_STRONG : STYLE_FAINT, STATE_COLUMN, "Running");
    pen_right(&pen, STYLE_FAINT, STATE_COLUMN, "Waiting");
    if (threads->shows_disk)
        pen_right(&pen, STYLE_FAINT, DISK_COLUMN, "Disk");
    if (threads->shows_gil) {
        pen_right(&pen, STYLE_FAINT, GIL_COLUMN, "GIL held");
        pen_right(&pen, STYLE_FAINT, GIL_COLUMN, "GIL wait");
    }
    threads->strip_width =
        explorer->status.live ? smaller(larger(LEAST_STRIP_WIDTH, pen_room(&pen) / 3), STRIP_LENGTH) : 0;
    if (threads->strip_width)
        pen_left(&pen, STYLE_FAINT, threads->strip_width, "Lately");
    pen_text(&pen, STYLE_FAINT, status_is_recording(&explorer->status) ? "Now in" : "Mostly in");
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
    const Row *row = selected_row(threads);
    bool current = status_is_recording(&explorer->status) && !row->thread->thread.exited;
    char title[LABEL_SIZE];
    snprintf(title, sizeof title, "%s %s",
             is_process(row) ? "Process"
             : current       ? "Stack of"
                             : "Last stack of",
             row->name);
    Pen heading = pen_at(rect_take_top(&pane, 1), 0);
    if (pane.width >= 70)
        draw_legend(threads, &heading);
    pen_heading(&heading, STYLE_PLAIN, title);
    Pen pen = list_title_pen(pane);
    if (row->depth)
        cells_full_stack(pane, explorer->query, threads->stacks.items + row->stack_start, row->depth,
                         threads->marked, explorer->search);
    else
        pen_text(&pen, STYLE_FAINT, is_process(row) ? "Enter restricts all views to it." : "Unknown.");
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    Threads *threads = state;
    threads->explorer = explorer;
    if (!threads->list.rows.count) {
        draw_notice(area,
                    threads->rows.count ? "No thread matches the search." : "No thread has been sampled.");
        return;
    }
    Rect pane = cells_take_stack_pane(&area, threads->list.rows.count, 0);
    draw_titles(threads, explorer, list_title_pen(rect_take_top(&area, 1)));
    list_draw(&threads->list, area, true, draw_row, threads);
    draw_selected(threads, explorer, pane);
}

static void toggle_restriction(Explorer *explorer, const Row *row)
{
    Place place = explorer->place;
    uint64_t thread = is_process(row) ? 0 : row->thread->thread.serial;
    uint64_t process = is_process(row) ? row->thread->process.serial : 0;
    bool undo = place.only_thread == thread && place.only_process == process;
    place.only_thread = undo ? 0 : thread;
    place.only_process = undo ? 0 : process;
    snprintf(place.only_label, sizeof place.only_label, id_of(row) ? "%s %.200s (%d)" : "%s %.200s",
             is_process(row) ? "process" : "thread", row->name, id_of(row));
    explorer_go(explorer, &place);
}

static bool act(void *state, Explorer *explorer, Action action)
{
    Threads *threads = state;
    const Row *row = selected_row(threads);
    if (list_act(&threads->list, action)) {
        threads->marked = 0;
    } else if (action == ACTION_SORT) {
        threads->sort = (threads->sort + 1) % SORT_COUNT;
        explorer->rows_are_stale = true;
    } else if (row && action == ACTION_RIGHT) {
        threads->marked += threads->marked + 1 < row->depth;
    } else if (row && action == ACTION_LEFT) {
        threads->marked -= threads->marked > 0;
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
    clear_rows(threads);
    VECTOR_FREE(&threads->threads);
    VECTOR_FREE(&threads->rows);
    VECTOR_FREE(&threads->stacks);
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
};
