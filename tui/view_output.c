/* What a launched command has written. It follows the end until the user moves away from there. */
#include "tui/search.h"
#include "tui/transcript.h"
#include "tui/views.h"

typedef struct {
    Transcript transcript;
    List list;
    bool left_the_end;
    int scrolled;
    const char *highlight; /* while drawing */
} OutputView;

static void update(void *state, Explorer *explorer)
{
    OutputView *view = state;
    Transcript *transcript = &view->transcript;
    if (!explorer->frozen || !transcript->offset)
        transcript_read(transcript, explorer->options->command_output);
    list_clear(&view->list);
    for (size_t i = 0; i < transcript->lines.count; i++)
        list_add(&view->list, transcript->dropped + i, i);
    list_settle(&view->list);
    if (!view->left_the_end)
        list_act(&view->list, ACTION_LAST);
}

static const char *text_of_row(const void *context, size_t index)
{
    return ((const OutputView *)context)->transcript.lines.items[index];
}

static void draw_row(void *context, Pen *pen, size_t index)
{
    const OutputView *view = context;
    pen->selected = false;
    pen->highlight = view->highlight;
    pen_scrolled(pen, STYLE_PLAIN, text_of_row(view, index), view->scrolled);
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    OutputView *view = state;
    if (!view->list.rows.count) {
        draw_notice(area, "The command has written nothing.");
        return;
    }
    Pen pen = pen_at(rect_take_top(&area, 1), 0);
    pen_heading(&pen, STYLE_PLAIN,
                view->transcript.dropped || view->transcript.skipped ? "The latest of the command's output"
                                                                     : "The command's output");
    view->highlight = explorer->search;
    list_draw(&view->list, area, true, draw_row, view);
}

static bool act(void *state, Explorer *explorer, Action action)
{
    OutputView *view = state;
    bool acted = search_act(&view->list, explorer->search, action, text_of_row, view) ||
                 scroll_sideways(&view->scrolled, action) || list_act(&view->list, action);
    view->left_the_end = view->list.cursor + 1 < view->list.rows.count;
    return acted;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    OutputView *view = state;
    (void)explorer;
    Click result = list_click(&view->list, y, x);
    view->left_the_end = view->list.cursor + 1 < view->list.rows.count;
    return result;
}

static void deinit(void *state)
{
    OutputView *view = state;
    transcript_deinit(&view->transcript);
    list_deinit(&view->list);
}

static const char *why_absent(const Explorer *explorer)
{
    return explorer->options->command_output >= 0 ? NULL : "Output is kept only for `pmp --tui -- COMMAND`.";
}

const View output_view = {
    .name = "Output",
    .state_size = sizeof(OutputView),
    .needs_no_samples = true,
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
    .why_absent = why_absent,
};
