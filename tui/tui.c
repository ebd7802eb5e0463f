/* The event loop. */
#include "tui/tui.h"

#include "tui/actions.h"
#include "tui/theme.h"
#include "tui/views.h"

#define FIRST_INTERVAL (100 * MILLISECOND)
#define USUAL_INTERVAL (500 * MILLISECOND)
#define LONGEST_INTERVAL (5 * SECOND)
#define TIME_TO_ANSWER (15 * MILLISECOND)

/* A large profile is refreshed less often, so that the view stays within this share of a CPU. */
enum { TIME_PER_CPU_TIME = 70 };

static const View *const views[VIEW_COUNT] = {
    [VIEW_STACKS] = &stacks_view,   [VIEW_FUNCTIONS] = &functions_view, [VIEW_FLAME] = &flame_view,
    [VIEW_THREADS] = &threads_view, [VIEW_SOURCE] = &source_view,       [VIEW_CALLS] = &calls_view,
    [VIEW_OUTPUT] = &output_view,   [VIEW_OBJECTS] = &objects_view,     [VIEW_TIMELINE] = &timeline_view,
};

typedef struct {
    Explorer explorer;
    Hotspots hotspots;
    int64_t interval, next_refresh;
} Loop;

bool tui_is_possible(Error *why)
{
    return terminal_is_usable(why);
}

static void compose(Loop *loop)
{
    /* Only drawing tells a view what fits on the screen, so it may then ask for more. */
    enum { MOST_ROUNDS = 3 };
    int rounds = 0;
    do {
        explorer_sync(&loop->explorer);
        screen_draw(&loop->explorer, &loop->hotspots);
    } while (loop->explorer.rows_are_stale && ++rounds < MOST_ROUNDS);
}

static void answer(Loop *loop, const Input *input)
{
    Explorer *explorer = &loop->explorer;
    explorer->answer_by = clock_read(CLOCK_THREAD_CPUTIME_ID) + TIME_TO_ANSWER;
    actions_take(explorer, &loop->hotspots, input);
    compose(loop);
    explorer->answer_by = 0;
    if (!explorer->unfinished)
        return;
    terminal_flush();
    explorer->unfinished = false;
    explorer->rows_are_stale = true;
    compose(loop);
}

/* Each key sees the screen that the one before it left, though only the last screen is sent. */
static void take_inputs(Loop *loop)
{
    enum { MOST_INPUTS_AT_ONCE = 4096 };
    Input input;
    for (int i = 0; i < MOST_INPUTS_AT_ONCE && !loop->explorer.quitting && terminal_read(&input); i++)
        answer(loop, &input);
}

static void refresh(Loop *loop)
{
    int64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    loop->explorer.summary_is_stale |= !loop->explorer.frozen;
    loop->explorer.rows_are_stale |= loop->explorer.place.view == VIEW_OUTPUT;
    compose(loop);
    terminal_flush();
    int64_t affordable = (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * TIME_PER_CPU_TIME;
    loop->interval = loop->interval < USUAL_INTERVAL / 2 ? 2 * loop->interval : USUAL_INTERVAL;
    int64_t wait = affordable < LONGEST_INTERVAL ? affordable : LONGEST_INTERVAL;
    loop->next_refresh = clock_now() + (wait > loop->interval ? wait : loop->interval);
}

static void show(Loop *loop)
{
    const TuiOptions *options = loop->explorer.options;
    bool ended = !options->recorder;
    while (!loop->explorer.quitting) {
        if (!ended) {
            RecorderState state = recorder_state(options->recorder);
            if (state == RECORDER_REACHED_LIMIT)
                break;
            if (state == RECORDER_TARGET_GONE) {
                ended = true;
                loop->explorer.summary_is_stale = true;
            }
        }
        /* A launched command can leave children that go on writing. */
        bool changing = !ended || (options->command_output >= 0 && loop->explorer.place.view == VIEW_OUTPUT);
        if (terminal_is_ours() && changing && clock_now() >= loop->next_refresh) {
            refresh(loop);
        } else if (terminal_is_ours()) {
            compose(loop);
            terminal_flush();
        }
        int64_t left = loop->next_refresh - clock_now();
        if (!terminal_wait(changing ? (left > 0 ? left : 0) : -1, options->quit_fd,
                           ended ? -1 : recorder_finished_fd(options->recorder)))
            break;
        take_inputs(loop);
    }
}

bool tui_run(const TuiOptions *options, Error *error)
{
    if (!terminal_open(error))
        return false;
    theme_init();
    Loop loop = {.interval = FIRST_INTERVAL / 2};
    explorer_init(&loop.explorer, options, views);
    show(&loop);
    terminal_close();
    explorer_deinit(&loop.explorer);
    VECTOR_FREE(&loop.hotspots);
    return true;
}
