/* What threads wait on, and where the waiters and the holders of the selected one are. */
#include "tui/cells.h"
#include "tui/search.h"
#include "tui/views.h"

enum { AVERAGE_WIDTH = 7, COUNT_WIDTH = 5, KIND_WIDTH = 8, WIDTH_FOR_KIND = 50, WIDTH_FOR_WAITERS = 70 };

typedef struct {
    List list;

    /* While drawing. */
    const Explorer *explorer;
    uint64_t most_samples;
    int bar_width, name_width, waiter_width;
    bool is_narrow;
} Objects;

static bool any_matches(const char *search, const WhereaboutsList *places)
{
    for (size_t i = 0; i < places->count; i++)
        if (search_matches(search, places->items[i].label))
            return true;
    return false;
}

static void update(void *state, Explorer *explorer)
{
    Objects *objects = state;
    list_clear(&objects->list);
    for (size_t i = 0; i < explorer->summary.objects.count; i++) {
        const WaitedObject *object = &explorer->summary.objects.items[i];
        if (!(object->is_idle && explorer->applied.no_idle) &&
            (search_matches(explorer->search, object->name) ||
             any_matches(explorer->search, &object->waiters) ||
             any_matches(explorer->search, &object->holders)))
            list_add(&objects->list, object->key, i);
    }
    list_settle(&objects->list);
}

static const WaitedObject *object_in(const Explorer *explorer, const ListRow *row)
{
    return row ? &explorer->summary.objects.items[row->index] : NULL;
}

static void draw_row(void *context, Pen *pen, size_t index)
{
    const Objects *objects = context;
    const WaitedObject *object = &objects->explorer->summary.objects.items[index];
    bool selected = pen->selected;
    pen->selected = false;
    pen_right(pen, STYLE_PLAIN, AVERAGE_WIDTH, figure_threads(object->threads).text);
    if (!objects->is_narrow) {
        pen_right(pen, STYLE_FAINT, COUNT_WIDTH, figure_count(object->thread_count).text);
        pen_bar(pen, STYLE_WAITING, objects->bar_width, fraction_of(object->samples, objects->most_samples));
        pen_left(pen, STYLE_WAITING, KIND_WIDTH, object->kind);
    }
    pen->selected = selected;
    pen->highlight = objects->explorer->search;
    pen_left(pen, STYLE_STRONG, objects->name_width, object->name);
    if (objects->waiter_width)
        pen_left(pen, STYLE_PLAIN, objects->waiter_width, object->waiters.items[0].label);
    if (object->holders.count)
        pen_name(pen, STYLE_PLAIN, object->holders.items[0].label);
    else
        pen_text(pen, STYLE_FAINT, object->is_idle ? "-" : "unknown");
}

static void draw_titles(Objects *objects, Pen pen)
{
    enum { ROWS_MEASURED = 200 };
    int width = pen_room(&pen), names = draw_width("Object"), waiters = draw_width("Waiters in");
    for (size_t i = 0; i < objects->list.rows.count && i < ROWS_MEASURED; i++) {
        const WaitedObject *object = object_in(objects->explorer, &objects->list.rows.items[i]);
        names = larger(names, draw_width(object->name));
        waiters = larger(waiters, draw_width(object->waiters.items[0].label));
    }
    objects->most_samples = object_in(objects->explorer, objects->list.rows.items)->samples;
    objects->bar_width = cells_bar_width(width);
    pen_right(&pen, STYLE_FAINT, AVERAGE_WIDTH, query_words(objects->explorer->query, "Threads"));
    objects->is_narrow = width < WIDTH_FOR_KIND;
    if (!objects->is_narrow) {
        pen_right(&pen, STYLE_FAINT, COUNT_WIDTH, "Of");
        pen_bar(&pen, STYLE_FAINT, objects->bar_width, 0);
        pen_left(&pen, STYLE_FAINT, KIND_WIDTH, "Kind");
    }
    objects->name_width = smaller(names + 1, pen_room(&pen) / 2);
    pen_left(&pen, STYLE_FAINT, objects->name_width, "Object");
    objects->waiter_width = width < WIDTH_FOR_WAITERS ? 0 : smaller(waiters + 1, pen_room(&pen) / 2);
    if (objects->waiter_width)
        pen_left(&pen, STYLE_FAINT, objects->waiter_width, "Waiters in");
    pen_text(&pen, STYLE_FAINT, "Holder in");
}

static void draw_place(Rect *area, const WaitedObject *object, Whereabouts place, const char *highlight)
{
    Pen pen = list_title_pen(rect_take_top(area, 1));
    pen_right(&pen, STYLE_PLAIN, SHARE_WIDTH, figure_share(place.samples, object->samples).text);
    pen_right(&pen, STYLE_FAINT, THREADS_WIDTH,
              figure_threads(object->threads * fraction_of(place.samples, object->samples)).text);
    pen.highlight = highlight;
    pen_name(&pen, place.function ? STYLE_PLAIN : STYLE_FAINT, place.label);
}

/* `known` is the samples that `places` was made from. */
static void draw_places(Rect area, const char *title, const WaitedObject *object,
                        const WhereaboutsList *places, uint64_t known, const char *highlight)
{
    Pen heading = pen_at(rect_take_top(&area, 1), 0);
    pen_heading(&heading, STYLE_PLAIN, title);
    uint64_t unknown = object->samples - known;
    size_t room = (size_t)larger(0, area.height - (unknown > 0));
    for (size_t i = 0; i < places->count && i + (places->count > room) < room; i++) {
        draw_place(&area, object, places->items[i], highlight);
        known -= places->items[i].samples;
    }
    if (known)
        draw_place(&area, object, (Whereabouts){"[others]", .samples = known}, NULL);
    if (unknown)
        draw_place(&area, object, (Whereabouts){"[no known holder]", .samples = unknown}, NULL);
}

static void draw_selected(const WaitedObject *object, Rect pane, const char *highlight)
{
    char title[LABEL_SIZE + 32];
    snprintf(title, sizeof title, "Waiters for %.*s", LABEL_SIZE, object->name);
    Rect waiters = rect_take_left(&pane, pane.width / 2);
    draw_divider(rect_take_left(&pane, 1));
    draw_places(waiters, title, object, &object->waiters, object->samples, highlight);
    draw_places(pane,
                2 * object->inferred > object->blamed ? "Its holder seems to be in" : "Its holder is in",
                object, &object->holders, object->blamed, highlight);
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    Objects *objects = state;
    objects->explorer = explorer;
    if (!objects->list.rows.count) {
        draw_notice(area,
                    *explorer->search ? "No object matches the search."
                    : explorer->summary.objects.count
                        ? query_words(explorer->query,
                                      "Only idle threads were seen waiting on anything. I shows them.")
                        : query_words(explorer->query,
                                      "No thread was seen waiting on a lock, a file, a peer or a child."));
        return;
    }
    Rect pane = cells_take_stack_pane(&area, objects->list.rows.count, 0);
    draw_titles(objects, list_title_pen(rect_take_top(&area, 1)));
    list_draw(&objects->list, area, true, draw_row, objects);
    draw_selected(object_in(explorer, list_selected(&objects->list)), pane, explorer->search);
}

/* A row that is no one object cannot restrict the views, so it leads to a function. */
static void open_object(Explorer *explorer, const WaitedObject *object, bool to_holders)
{
    const WhereaboutsList *places = to_holders ? &object->holders : &object->waiters;
    if (!places->count) {
        explorer_tell(explorer, "Its holder is unknown.");
    } else if (object->only_object) {
        ViewPlace place = explorer->place;
        place.view = VIEW_STACKS;
        place.only_object = object->only_object;
        place.blames = to_holders;
        place.starts_at_top = true;
        place.waiter = (Waiter){0};
        snprintf(place.object_label, sizeof place.object_label, "%s", object->name);
        explorer_go(explorer, &place);
    } else if (places->items[0].function) {
        explorer_open_function(explorer, places->items[0].function);
        explorer->place.only_object = 0;
    } else {
        explorer_tell(explorer, "This row has no one object or function to open.");
    }
}

static bool act(void *state, Explorer *explorer, Action action)
{
    Objects *objects = state;
    const WaitedObject *object = object_in(explorer, list_selected(&objects->list));
    if (!object || (action != ACTION_ENTER && action != ACTION_HOLDER))
        return list_act(&objects->list, action);
    list_select(&objects->list, objects->list.cursor);
    open_object(explorer, object, action == ACTION_HOLDER);
    return true;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    (void)explorer;
    return list_click(&((Objects *)state)->list, y, x);
}

static void deinit(void *state)
{
    list_deinit(&((Objects *)state)->list);
}

static const char *why_absent(const Explorer *explorer)
{
    return explorer->status.live || explorer->status.run.ticks
               ? NULL
               : "This profile does not say what its threads waited for.";
}

const View objects_view = {
    .name = "Objects",
    .state_size = sizeof(Objects),
    .needs_no_samples = true,
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
    .why_absent = why_absent,
};
