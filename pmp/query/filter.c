#include "query/filter.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/glob.h"

enum { REGEX_FLAGS = REG_EXTENDED | REG_NOSUB };

static bool check_pattern(const char *text, Error *error)
{
    if (!text)
        return true;
    regex_t regex;
    int failure = regcomp(&regex, text, REGEX_FLAGS);
    if (!failure) {
        regfree(&regex);
        return true;
    }
    char why[128];
    regerror(failure, &regex, why, sizeof why);
    error_set(error, "bad regular expression '%s': %s", text, why);
    return error_advise(error, "Write .* for any text, and put \\ before a literal ( [ * + or ?.");
}

bool selection_check(const Selection *selection, Error *error)
{
    return check_pattern(selection->focus, error) && check_pattern(selection->ignore, error);
}

bool selection_shows_frame(const Selection *selection, const Profile *profile, const Frame *frame)
{
    if (selection->frames == FRAMES_PYTHON)
        return frame->readings & READING_PYTHON;
    if (selection->frames == FRAMES_MIXED)
        return frame->readings & (selection->raw ? READING_RAW : READING_MIXED);
    if (!selection->raw)
        return frame->readings & READING_NATIVE;
    return frame->readings & READING_RAW &&
           profile_function(profile, frame->function)->language != LANGUAGE_PYTHON;
}

const char *selection_empty_label(const Selection *selection)
{
    static const char *const labels[] = {[FRAMES_MIXED] = "[no frames]",
                                         [FRAMES_NATIVE] = "[no native frames]",
                                         [FRAMES_PYTHON] = "[no Python frames]"};
    return labels[selection->frames];
}

static bool replace_text(char **kept, const char *text)
{
    if (*kept && text ? !strcmp(*kept, text) : *kept == text)
        return false;
    free(*kept);
    *kept = text ? xstrdup(text) : NULL;
    return true;
}

static bool replace_pattern(Pattern *pattern, const char *text)
{
    if (!replace_text(&pattern->text, text))
        return false;
    if (pattern->compiled)
        regfree(&pattern->regex);
    pattern->compiled = text && !regcomp(&pattern->regex, text, REGEX_FLAGS);
    return true;
}

bool filter_set(Filter *filter, const Selection *selection)
{
    replace_text(&filter->thread, selection->thread);
    bool changed = replace_text(&filter->module, selection->module);
    changed |= replace_pattern(&filter->focus, selection->focus);
    changed |= replace_pattern(&filter->ignore, selection->ignore);
    return changed;
}

void filter_deinit(Filter *filter)
{
    filter_set(filter, &(Selection){0});
}

/* A name pasted from a report matches as it is, though "spin (work.py)" is a pattern for something else. */
static bool pattern_matches(const Pattern *pattern, const Item *item)
{
    if (!pattern->compiled)
        return false;
    if (!strcmp(pattern->text, item->label) || !strcmp(pattern->text, item->function_label))
        return true;
    return !regexec(&pattern->regex, item->label, 0, NULL, 0) ||
           (item->name != item->label && !regexec(&pattern->regex, item->name, 0, NULL, 0));
}

static bool module_matches(const char *glob, const Item *item)
{
    return *item->module_label && (glob_matches_module(glob, item->module_label) ||
                                   glob_matches(glob, *item->module ? item->module : item->function_file));
}

unsigned filter_judge(const Filter *filter, const Item *item)
{
    return (pattern_matches(&filter->focus, item) ? VERDICT_FOCUSED : 0U) |
           (pattern_matches(&filter->ignore, item) ? VERDICT_IGNORED : 0U) |
           (filter->module && !module_matches(filter->module, item) ? VERDICT_OTHER_MODULE : 0U);
}

bool filter_admits_thread(const Filter *filter, int32_t tid, const char *name)
{
    if (!filter->thread || glob_matches(filter->thread, name))
        return true;
    char number[16];
    snprintf(number, sizeof number, "%d", tid);
    return tid && !strcmp(filter->thread, number);
}
