#include "query/filter.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/glob.h"

enum { REGEX_FLAGS = REG_EXTENDED | REG_NOSUB };

static void clear_alternatives(Pattern *pattern)
{
    VECTOR_FOR_EACH (alternative, &pattern->alternatives) {
        regfree(&(*alternative)->regex);
        free((*alternative)->text);
        free(*alternative);
    }
    VECTOR_FREE(&pattern->alternatives);
}

static bool compile(Pattern *pattern, const char *text, Error *error)
{
    for (const char *end = NULL; text; text = *end ? end + 1 : NULL) {
        end = strchrnul(text, '\n');
        Alternative *alternative = xmalloc(sizeof *alternative);
        alternative->text = xstrndup(text, (size_t)(end - text));
        int failure = regcomp(&alternative->regex, alternative->text, REGEX_FLAGS);
        if (!failure) {
            VECTOR_PUSH(&pattern->alternatives, alternative);
            continue;
        }
        char why[128];
        regerror(failure, &alternative->regex, why, sizeof why);
        error_set(error, "bad regular expression '%s': %s", alternative->text, why);
        free(alternative->text);
        free(alternative);
        return error_advise(error, "Write .* for any text, and put \\ before a literal ( [ * + or ?.");
    }
    return true;
}

static bool check_pattern(const char *text, Error *error)
{
    Pattern pattern = {0};
    bool is_valid = compile(&pattern, text, error);
    clear_alternatives(&pattern);
    return is_valid;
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
    clear_alternatives(pattern);
    compile(pattern, text, &(Error){0});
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
    VECTOR_FOR_EACH (entry, &pattern->alternatives) {
        const Alternative *one = *entry;
        if (!strcmp(one->text, item->label) || !strcmp(one->text, item->function_label) ||
            !regexec(&one->regex, item->label, 0, NULL, 0) ||
            (item->name != item->label && !regexec(&one->regex, item->name, 0, NULL, 0)))
            return true;
    }
    return false;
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
