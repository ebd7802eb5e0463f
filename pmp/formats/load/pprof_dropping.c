#include "formats/load/pprof_dropping.h"

#include <regex.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { LONGEST_PATTERN = 8192, MOST_REPEATS = 256, DEEPEST_GROUP = 3 };

/* The patterns are RE2's, and must match a whole name. This takes the part that POSIX shares, less what can
 * make regcomp take for ever: counted or doubled repeats, and deep groups. NULL for any other. */
static char *translate(const char *pattern)
{
    char *result = xmalloc(3 * strlen(pattern) + sizeof "^()$"), *out = stpcpy(result, "^(");
    int depth = 0, repeats = 0;
    bool is_usable = strlen(pattern) <= LONGEST_PATTERN;
    for (const char *at = pattern; *at && is_usable; at++) {
        if (*at == '\\') {
            is_usable = *++at && (*at == 'd' || strchr("wWs.()[]{}*+?|^$\\/-:<>", *at));
            out += *at == 'd' ? stpcpy(out, "[0-9") - out : 0;
            if (*at != 'd' && !strchr("/-:<>", *at))
                *out++ = '\\';
            *out++ = (char)(*at == 'd' ? ']' : *at);
            out -= !is_usable;
            at -= !is_usable;
            continue;
        }
        depth += (*at == '(') - (*at == ')');
        bool repeats_it = strchr("*+?", *at);
        repeats += repeats_it;
        *out++ = *at;
        at += text_starts_with(at, "(?:") ? 2 : 0;
        is_usable = *at != '{' && depth >= 0 && depth <= DEEPEST_GROUP && repeats <= MOST_REPEATS &&
                    !(repeats_it && at[1] && strchr("*+?", at[1])) &&
                    !(*at == ')' && at[1] && strchr("*+", at[1]));
    }
    strcpy(out, ")$");
    if (is_usable)
        return result;
    free(result);
    return NULL;
}

static bool compile(PprofFile *file, int64_t index, regex_t *regex)
{
    const char *pattern = pprof_file_text(file, index);
    char *translated = *pattern ? translate(pattern) : NULL;
    bool is_compiled = translated && !regcomp(regex, translated, REG_EXTENDED | REG_NOSUB);
    if (*pattern && !is_compiled)
        pprof_file_fail(file, "its drop_frames or keep_frames has a pattern that pmp cannot use: %.80s",
                        pattern);
    free(translated);
    return is_compiled;
}

/* As pprof matches it: without a leading dot or parameters. */
static char *bare_name(const char *name)
{
    static const char *const kept[] = {"(anonymous namespace)", "operator()"};
    name += *name == '.';
    const char *end = name;
    while (*end && (*end != '(' || text_starts_with(end, kept[0])))
        end += text_starts_with(end, kept[0])   ? strlen(kept[0])
               : text_starts_with(end, kept[1]) ? strlen(kept[1])
                                                : 1;
    return xstrndup(name, (size_t)(end - name));
}

void pprof_find_dropped(PprofReader *reader)
{
    PprofFile *file = &reader->file;
    regex_t drop, keep;
    if (!compile(file, file->header->drop_frames, &drop))
        return;
    bool keeps = compile(file, file->header->keep_frames, &keep);
    for (FunctionId id = 0; id < profile_function_count(file->profile); id++) {
        char *name = bare_name(profile_string(file->profile, profile_function(file->profile, id)->name));
        if (!regexec(&drop, name, 0, NULL, 0) && (!keeps || regexec(&keep, name, 0, NULL, 0)))
            map_insert(&reader->dropped, id);
        free(name);
    }
    regfree(&drop);
    if (keeps)
        regfree(&keep);
}
