#include "tui/keys.h"

#include <stdio.h>

#include "base/alloc.h"
#include "tui/terminal.h"

#define NO_HINT HINT_NONE, NULL

static const Binding stacks[] = {
    {{'H'}, ACTION_HOLDER, HINT_MAIN, "holder", "list the stacks that hold up the selected one"},
    {{'-'}, ACTION_LESS, HINT_MAIN, "shallower", "collapse the stacks on fewer frames"},
    {{'+', '='}, ACTION_MORE, HINT_MAIN, "deeper", "collapse them on more frames"},
    {{PRESS_ENTER}, ACTION_ENTER, HINT_MAIN, "open", "open the marked function in Functions"},
    {{PRESS_RIGHT, 'l'}, ACTION_RIGHT, NO_HINT, "mark the next caller in the selected stack"},
    {{PRESS_LEFT, 'h'}, ACTION_LEFT, NO_HINT, "mark the next callee"},
    {{'b'}, ACTION_GROUP, NO_HINT, "split by thread, process, wait or object"},
};

static const Binding functions[] = {
    {{PRESS_ENTER},
     ACTION_ENTER,
     HINT_MAIN,
     "follow",
     "follow a caller or descendant; open a library or process"},
    {{PRESS_RIGHT, 'l'}, ACTION_RIGHT, HINT_MAIN, "next pane", "next pane: Callers, Descendants"},
    {{PRESS_LEFT, 'h'}, ACTION_LEFT, NO_HINT, "previous pane"},
    {{'o'}, ACTION_SORT, HINT_EXTRA, "sort", "sort by self, total or name"},
    {{'b'}, ACTION_GROUP, HINT_EXTRA, "rows", "list functions, libraries or processes"},
    {{' '}, ACTION_FOLD, HINT_EXTRA, "fold", "fold or unfold a descendant"},
    {{'+', '='}, ACTION_MORE, NO_HINT, "unfold all below it"},
    {{'-'}, ACTION_LESS, NO_HINT, "fold it, or go to its parent"},
};

static const Binding flame[] = {
    {{PRESS_ENTER}, ACTION_ENTER, HINT_MAIN, "zoom", "zoom in on the selected box"},
    {{PRESS_ESCAPE}, ACTION_ESCAPE, HINT_MAIN, "out", "zoom out"},
    {{'o'}, ACTION_INVERT, HINT_EXTRA, "flip", "put the root at the top or at the bottom"},
};

static const Binding threads[] = {
    {{'H'}, ACTION_HOLDER, HINT_MAIN, "holder", "go to the thread that holds up the selected one"},
    {{PRESS_ENTER},
     ACTION_ENTER,
     HINT_MAIN,
     "only this",
     "restrict all views to the thread or process, or undo that"},
    {{'o'}, ACTION_SORT, HINT_MAIN, "sort", "sort by running time, id or name"},
};

static const Binding source[] = {
    {{PRESS_ENTER},
     ACTION_ENTER,
     HINT_MAIN,
     "next hot line",
     "go to the next hottest line, or to a caller that has source"},
};

static const Binding calls[] = {
    {{PRESS_ENTER}, ACTION_ENTER, HINT_MAIN, "open", "open the function in Functions"},
};

static const Binding objects[] = {
    {{PRESS_ENTER}, ACTION_ENTER, HINT_MAIN, "waiters", "restrict the other views to the waits for it"},
    {{'H'}, ACTION_HOLDER, HINT_MAIN, "holders", "the same, continued into its holders' stacks"},
};

static const Binding timeline[] = {
    {{'t'}, ACTION_NEXT_STALL, HINT_MAIN, "stall", "go to the next stall"},
    {{'T'}, ACTION_PREVIOUS_STALL, NO_HINT, "go to the previous stall"},
    {{PRESS_ENTER}, ACTION_ENTER, HINT_MAIN, "take", "take the stall or column as the range; open a group"},
    {{'v'}, ACTION_MARK, HINT_MAIN, "range", "mark one end of a range, then the other"},
    {{PRESS_ESCAPE}, ACTION_ESCAPE, NO_HINT, "stop marking, or clear the range"},
    {{PRESS_LEFT, 'h'}, ACTION_LEFT, NO_HINT, "move the cursor a column earlier"},
    {{PRESS_RIGHT, 'l'}, ACTION_RIGHT, NO_HINT, "a column later"},
    {{'<', ','}, ACTION_EARLIER, NO_HINT, "pan a quarter of the screen earlier"},
    {{'>', '.'}, ACTION_LATER, NO_HINT, "a quarter later"},
    {{'^'}, ACTION_EARLIEST, NO_HINT, "go to the start of the time"},
    {{'$'}, ACTION_LATEST, NO_HINT, "go to its end, and follow that while it grows"},
    {{'+', '='}, ACTION_MORE, HINT_MAIN, "in", "zoom in on the cursor"},
    {{'-'}, ACTION_LESS, HINT_MAIN, "out", "zoom out"},
    {{'0'}, ACTION_FIT, HINT_EXTRA, "fit", "fit the range to the screen, or else the whole time"},
    {{' '}, ACTION_FOLD, HINT_EXTRA, "fold", "open or close a group or a process"},
    {{'O'}, ACTION_RESTRICT, NO_HINT, "restrict all views to the thread or process, or undo that"},
    {{'o'}, ACTION_SORT, NO_HINT, "sort by id, or put the busiest first"},
};

static const Binding why[] = {
    {{'A'}, ACTION_TASKS, HINT_EXTRA, "tasks", "show asyncio tasks, greenlets and goroutines, or threads"},
    {{'e'}, ACTION_EXPLAIN, HINT_MAIN, "explain", "the findings in full, with evidence and what to try"},
    {{'I'}, ACTION_IDLE, HINT_EXTRA, "idle", "show or hide the threads that only wait for work"},
    {{'B'}, ACTION_BLAME, HINT_EXTRA, "blame", "continue each waiter's stack into its holder's, or not"},
};

static const Binding selecting[] = {
    {{'/'}, ACTION_SEARCH, HINT_MAIN, "search", "search as you type; lists keep the rows that match"},
    {{'n'}, ACTION_NEXT_MATCH, NO_HINT, "next match"},
    {{'N'}, ACTION_PREVIOUS_MATCH, NO_HINT, "previous match"},
    {{'f'}, ACTION_FOCUS, HINT_EXTRA, "filter", "keep the stacks that match a regular expression"},
    {{'x'}, ACTION_IGNORE, NO_HINT, "drop the stacks that match one"},
    {{'s'}, ACTION_STATE, HINT_MAIN, "state", "all, running, waiting, disk, on-CPU or queued samples"},
    {{'i'}, ACTION_GIL, NO_HINT, "all samples, or those that hold or wait for the GIL"},
    {{'m'}, ACTION_FRAMES, NO_HINT, "mixed, native or Python frames"},
    {{'L'}, ACTION_LINES, NO_HINT, "line numbers in stacks, on or off"},
    {{'c'}, ACTION_CLEAR, NO_HINT, "clear every filter"},
    {{PRESS_ESCAPE}, ACTION_ESCAPE, NO_HINT, "close the help, end the search, lift a restriction or range"},
};

static const Binding recording[] = {
    {{'p'}, ACTION_PAUSE, HINT_MAIN, "pause", "pause or resume the sampling"},
    {{'z'}, ACTION_FREEZE, HINT_EXTRA, "freeze", "freeze or thaw the display; sampling goes on"},
    {{'w'}, ACTION_WINDOW, HINT_EXTRA, "window", "since the start, or only the last few seconds"},
    {{'r'}, ACTION_RESET, HINT_EXTRA, "reset", "forget the samples so far"},
};

static const Binding moving[] = {
    {{PRESS_UP, 'k'}, ACTION_UP, NO_HINT, "up"},
    {{PRESS_DOWN, 'j'}, ACTION_DOWN, NO_HINT, "down"},
    {{PRESS_LEFT, 'h'}, ACTION_LEFT, NO_HINT, "left"},
    {{PRESS_RIGHT, 'l'}, ACTION_RIGHT, NO_HINT, "right"},
    {{PRESS_PAGE_UP, PRESS_CONTROL('B')}, ACTION_PAGE_UP, NO_HINT, "a page up"},
    {{PRESS_PAGE_DOWN, PRESS_CONTROL('F')}, ACTION_PAGE_DOWN, NO_HINT, "a page down"},
    {{PRESS_HOME, 'g'}, ACTION_FIRST, NO_HINT, "to the start"},
    {{PRESS_END, 'G'}, ACTION_LAST, NO_HINT, "to the end"},
    {{'[', PRESS_BACKSPACE}, ACTION_BACK, HINT_VITAL, "back", "back to where you were before Enter or H"},
    {{']'}, ACTION_FORWARD, NO_HINT, "forward again"},
};

static const Binding views[] = {
    {{'1'}, ACTION_SHOW_VIEW + VIEW_STACKS, NO_HINT, "Stacks: the hottest stacks"},
    {{'2'}, ACTION_SHOW_VIEW + VIEW_FUNCTIONS, NO_HINT, "Functions, with callers and descendants"},
    {{'3'}, ACTION_SHOW_VIEW + VIEW_FLAME, NO_HINT, "Flame graph"},
    {{'4'}, ACTION_SHOW_VIEW + VIEW_THREADS, NO_HINT, "Threads, and what each is doing"},
    {{'5'}, ACTION_SHOW_VIEW + VIEW_SOURCE, NO_HINT, "Source of the selected function"},
    {{'6'}, ACTION_SHOW_VIEW + VIEW_CALLS, NO_HINT, "Calls counted with --count"},
    {{'7'}, ACTION_SHOW_VIEW + VIEW_OUTPUT, NO_HINT, "Output of the launched command"},
    {{'8'}, ACTION_SHOW_VIEW + VIEW_OBJECTS, NO_HINT, "Objects waited on, with their waiters and holders"},
    {{'9'}, ACTION_SHOW_VIEW + VIEW_TIMELINE, NO_HINT, "Timeline: what each thread did when; choose a range"},
    {{PRESS_TAB}, ACTION_NEXT_VIEW, NO_HINT, "next view"},
    {{PRESS_BACK_TAB}, ACTION_PREVIOUS_VIEW, NO_HINT, "previous view"},
};

static const Binding general[] = {
    {{'S'}, ACTION_SAVE, HINT_EXTRA, "save", "save to a file, in any format"},
    {{'!'}, ACTION_NOTES, NO_HINT, "facts and notes about this profile"},
    {{PRESS_CONTROL('L')}, ACTION_REDRAW, NO_HINT, "redraw the screen"},
    {{'?', PRESS_F1}, ACTION_HELP, HINT_VITAL, "help", "this help"},
    {{'q'}, ACTION_QUIT, HINT_VITAL, "quit", "quit, and print the report"},
};

#define GROUP(title, scope, bindings)                                                                        \
    {                                                                                                        \
        title, scope, bindings, COUNT_OF(bindings)                                                           \
    }

static const KeyGroup groups[] = {
    GROUP("Stacks", VIEW_STACKS, stacks),
    GROUP("Functions", VIEW_FUNCTIONS, functions),
    GROUP("Flame", VIEW_FLAME, flame),
    GROUP("Threads", VIEW_THREADS, threads),
    GROUP("Source", VIEW_SOURCE, source),
    GROUP("Calls", VIEW_CALLS, calls),
    GROUP("Objects", VIEW_OBJECTS, objects),
    GROUP("Timeline", VIEW_TIMELINE, timeline),
    GROUP("Why", KEYS_EVERYWHERE, why),
    GROUP("Search and filters", KEYS_EVERYWHERE, selecting),
    GROUP("Sampling", KEYS_WHILE_LIVE, recording),
    GROUP("Views", KEYS_EVERYWHERE, views),
    GROUP("Moving", KEYS_EVERYWHERE, moving),
    GROUP("General", KEYS_EVERYWHERE, general),
};

static const struct {
    uint32_t key;
    const char *name;
} key_names[] = {
    {PRESS_UP, "Up"},
    {PRESS_DOWN, "Down"},
    {PRESS_LEFT, "Left"},
    {PRESS_RIGHT, "Right"},
    {PRESS_PAGE_UP, "PgUp"},
    {PRESS_PAGE_DOWN, "PgDn"},
    {PRESS_HOME, "Home"},
    {PRESS_END, "End"},
    {PRESS_TAB, "Tab"},
    {PRESS_BACK_TAB, "Shift-Tab"},
    {PRESS_ENTER, "Enter"},
    {PRESS_ESCAPE, "Esc"},
    {PRESS_BACKSPACE, "Backspace"},
    {PRESS_F1, "F1"},
    {' ', "Space"},
};

const KeyGroup *keys_group(size_t index)
{
    return index < COUNT_OF(groups) ? &groups[index] : NULL;
}

Action keys_action(ViewId view, uint32_t key)
{
    for (const KeyGroup *group = groups; key && group < groups + COUNT_OF(groups); group++) {
        if (group->scope < VIEW_COUNT && group->scope != (int)view)
            continue;
        for (size_t i = 0; i < group->count; i++)
            for (size_t k = 0; k < KEYS_PER_BINDING; k++)
                if (group->bindings[i].keys[k] == key)
                    return group->bindings[i].action;
    }
    return ACTION_NONE;
}

KeyName keys_name(uint32_t key)
{
    KeyName name = {{(char)key}};
    if (key < ' ')
        snprintf(name.text, sizeof name.text, "Ctrl-%c", (char)('@' + key));
    for (size_t i = 0; i < COUNT_OF(key_names); i++)
        if (key_names[i].key == key)
            snprintf(name.text, sizeof name.text, "%s", key_names[i].name);
    return name;
}
