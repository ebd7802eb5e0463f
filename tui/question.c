#include "tui/question.h"

#include "tui/filters.h"
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"

static void ask(Explorer *explorer, const Question *question, const char *text)
{
    explorer->question = question;
    prompt_start(&explorer->prompt, text);
    filters_join_patterns(explorer->prompt.text);
}

static void draw_line(const Explorer *explorer, Pen *pen, const char *label, const char *hint)
{
    pen_text(pen, STYLE_ACCENT, label);
    if (draw_width(explorer->prompt.text) + draw_width(hint) + 2 < pen_room(pen))
        pen_text_at_end(pen, STYLE_FAINT, hint);
    prompt_draw(&explorer->prompt, pen);
}

static void draw_search(const Explorer *explorer, Pen *pen)
{
    draw_line(explorer, pen, "Search: ", "Enter keeps it, Esc ends it");
}

static void apply_search(Explorer *explorer)
{
    memcpy(explorer->search, explorer->prompt.text, PROMPT_SIZE);
    explorer_search_changed(explorer);
}

static void end_search(Explorer *explorer)
{
    explorer->search[0] = '\0';
    explorer_search_changed(explorer);
}

void question_ask_search(Explorer *explorer)
{
    static const Question search = {draw_search, apply_search, .edited = apply_search,
                                    .cancelled = end_search};
    ask(explorer, &search, "");
    end_search(explorer);
}

/* Returns false, having said why, if the pattern is malformed. */
static bool set_pattern(Explorer *explorer, const char **pattern, char *storage)
{
    const char *before = *pattern;
    Error error = {0};
    *pattern = explorer->prompt.text;
    if (**pattern && !selection_check(&explorer->selection, &error)) {
        *pattern = before;
        explorer_complain(explorer, &error);
        return false;
    }
    memcpy(storage, explorer->prompt.text, PROMPT_SIZE);
    *pattern = *storage ? storage : NULL;
    explorer->query_is_stale = true;
    return true;
}

static const Question focus, ignore, save, replace;

static void draw_pattern(const Explorer *explorer, Pen *pen)
{
    draw_line(explorer, pen, explorer->question == &focus ? "Keep stacks with: " : "Drop stacks with: ",
              "a regular expression; empty for none");
}

static void set_focus(Explorer *explorer)
{
    if (!set_pattern(explorer, &explorer->selection.focus, explorer->focus))
        explorer->question = &focus;
}

static void set_ignore(Explorer *explorer)
{
    if (!set_pattern(explorer, &explorer->selection.ignore, explorer->ignore))
        explorer->question = &ignore;
}

static const Question focus = {.draw = draw_pattern, .answered = set_focus};
static const Question ignore = {.draw = draw_pattern, .answered = set_ignore};

void question_ask_focus(Explorer *explorer)
{
    ask(explorer, &focus, explorer->selection.focus);
}

void question_ask_ignore(Explorer *explorer)
{
    ask(explorer, &ignore, explorer->selection.ignore);
}

static void draw_reset(const Explorer *explorer, Pen *pen)
{
    (void)explorer;
    pen_text(pen, STYLE_ALERT, "Forget all samples so far? (y/n)");
}

static void reset_recording(Explorer *explorer)
{
    recorder_reset(explorer->options->recorder);
    explorer_set_frozen(explorer, false);
    /* The time starts again from 0, so only "the last few seconds" still means the same. */
    if (explorer->selection.range.since > 0 || explorer->selection.range.until > 0)
        explorer->selection.range = (TimeRange){0};
    explorer->summary_is_stale = true;
}

void question_ask_reset(Explorer *explorer)
{
    static const Question reset = {draw_reset, reset_recording, .yes_or_no = true};
    ask(explorer, &reset, "");
}

static void draw_tasks(const Explorer *explorer, Pen *pen)
{
    (void)explorer;
    pen_text(pen, STYLE_ALERT, "Start again, and sample tasks too? The samples so far are forgotten. (y/n)");
}

static void add_tasks(Explorer *explorer)
{
    recorder_add_tasks(explorer->options->recorder);
    reset_recording(explorer);
    explorer_show_tasks(explorer, true);
}

void question_ask_tasks(Explorer *explorer)
{
    static const Question tasks = {draw_tasks, add_tasks, .yes_or_no = true};
    ask(explorer, &tasks, "");
}

static const Format *chosen_format(const Explorer *explorer)
{
    return explorer->save_format ? explorer->save_format : format_for_path(explorer->prompt.text);
}

/* For the caller to free. */
static char *chosen_path(const Explorer *explorer)
{
    const char *typed = explorer->prompt.text, *home = getenv("HOME");
    if (home && text_starts_with(typed, "~/"))
        return xasprintf("%s%s", home, typed + 1);
    /* Not standard output, which is the screen. */
    return xstrdup(strcmp(typed, "-") ? typed : "./-");
}

static void draw_save(const Explorer *explorer, Pen *pen)
{
    const Format *format = chosen_format(explorer);
    char hint[128];
    snprintf(hint, sizeof hint, "format: %s (Tab changes it)", format ? format->name : "none");
    draw_line(explorer, pen, "Save to: ", hint);
}

static void next_format(Explorer *explorer)
{
    const Format *current = explorer->save_format;
    size_t next = 0;
    while (current && format_at(next++) != current)
        ;
    explorer->save_format = format_at(next);
}

static void write_file(Explorer *explorer)
{
    char *path = chosen_path(explorer);
    explorer_save(explorer, path, chosen_format(explorer));
    free(path);
    if (explorer->message_is_error)
        explorer->question = &save;
}

static void check_file(Explorer *explorer)
{
    if (!*explorer->prompt.text)
        return;
    char *path = chosen_path(explorer);
    struct stat file;
    bool exists = !stat(path, &file);
    Error error = {0};
    if (exists && !S_ISREG(file.st_mode))
        error_set(&error, "cannot save to %s: it is not a regular file", path);
    else if (!chosen_format(explorer))
        error_set(&error, "cannot tell a format from that name: end it in .pprof, .svg, .folded or .txt, or "
                          "choose one with Tab");
    free(path);
    if (*error.message) {
        explorer_complain(explorer, &error);
        explorer->question = &save;
    } else if (exists) {
        explorer->question = &replace;
    } else {
        write_file(explorer);
    }
}

static void draw_replace(const Explorer *explorer, Pen *pen)
{
    static const char question[] = " exists. Replace it? (y/n)";
    Pen name =
        pen_take(pen, smaller(draw_width(explorer->prompt.text), pen_room(pen) - draw_width(question)));
    pen_name(&name, STYLE_PLAIN, explorer->prompt.text);
    pen_text(pen, STYLE_ALERT, question);
}

static const Question save = {draw_save, check_file, .tabbed = next_format};
static const Question replace = {draw_replace, write_file, .yes_or_no = true};

void question_ask_save(Explorer *explorer)
{
    explorer->save_format = NULL;
    ask(explorer, &save, "");
}

bool question_press(Explorer *explorer, uint32_t key)
{
    const Question *question = explorer->question;
    bool moves = key == PRESS_UP || key == PRESS_DOWN || key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN;
    if (moves && !question->yes_or_no)
        return false;
    if (question->yes_or_no || key == PRESS_ENTER || key == PRESS_ESCAPE) {
        explorer->question = NULL;
        if (question->yes_or_no ? key == 'y' || key == 'Y' : key == PRESS_ENTER)
            question->answered(explorer);
        else if (question->cancelled)
            question->cancelled(explorer);
    } else if (key == PRESS_TAB && question->tabbed) {
        question->tabbed(explorer);
    } else {
        prompt_edit(&explorer->prompt, key);
        if (question->edited)
            question->edited(explorer);
    }
    return true;
}
