#include "formats/load/folded_dialects.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/load/guess.h"

enum { MICROSECONDS_A_SECOND = 1000000 };

void dialect_read_comment(Dialect *dialect, TextProfile *text, const char *line)
{
    dialect->is_austin |= text_starts_with(line, "# austin:");
    if (!dialect->is_austin || !text_starts_with(line, "# mode:"))
        return;
    dialect->state = text_ends_with(line, " cpu") ? STATE_RUNNING : STATE_UNKNOWN;
    dialect->has_three_metrics = text_ends_with(line, " full");
    if (text_ends_with(line, " memory")) {
        TEXT_FAIL(text, "it is austin's profile of memory, and pmp shows time");
        error_advise(text->lines.input->error, "Record it without austin's -m.");
    }
}

void dialect_take_metrics(Dialect *dialect, char *count)
{
    char *idle = dialect->has_three_metrics ? strchr(count, ',') : NULL;
    if (!idle)
        return;
    *idle++ = '\0';
    dialect->state = *idle == '1' ? STATE_WAITING : STATE_RUNNING;
}

/* The end of the frame, if it is `prefix` and then only those characters. */
static char *match_frame(char *frame, const char *prefix, const char *characters)
{
    if (!text_starts_with(frame, prefix))
        return NULL;
    char *start = frame + strlen(prefix), *end = start + strspn(start, characters);
    return end > start && (!*end || *end == ';') ? end : NULL;
}

/* "P24822;T0:24822". Older versions have the address of the thread in place of its id. */
static char *take_austins_thread(Dialect *dialect, TextProfile *text, char *frames, ThreadId *thread)
{
    char *process_end = match_frame(frames, "P", DIGITS);
    char *end = process_end ? match_frame(process_end, ";T", HEX_DIGITS ":") : NULL;
    char *colon = end ? memchr(frames, ':', (size_t)(end - frames)) : NULL;
    if (!end || (!colon && !dialect->is_austin && !strchr(end, ':')))
        return NULL;
    const char *id = colon ? colon + 1 : process_end + strlen(";T");
    int32_t tid = id + strspn(id, DIGITS) == end ? text_small_number(id) : 0;
    char *name = xstrndup(id, tid ? 0 : (size_t)(end - id));
    *thread = text_profile_thread(text, text_small_number(frames + 1), "", tid, name);
    free(name);
    if (!text->profile->run.frequency)
        profile_add_note(text->profile, "each sample stands for a microsecond, which is what austin counts");
    text->profile->run.frequency = MICROSECONDS_A_SECOND;
    return end;
}

char *dialect_take_thread(Dialect *dialect, TextProfile *text, char *frames, ThreadId *thread)
{
    char *end = match_frame(frames, "tid:", DIGITS);
    if (end)
        *thread = text_profile_thread(text, 0, "", text_small_number(frames + strlen("tid:")), "");
    else
        end = take_austins_thread(dialect, text, frames, thread);
    dialect->names_thread = end;
    if (end)
        return end;
    if (dialect->anonymous == NO_ID)
        dialect->anonymous = text_profile_thread(text, 0, "", 0, "");
    *thread = dialect->anonymous;
    return frames;
}

FrameId dialect_frame(const Dialect *dialect, TextProfile *text, char *label, size_t length)
{
    /* Most labels repeat, and one that was plain before need not be taken apart again. */
    FrameId known = dialect->names_thread ? NO_ID : text_profile_known_label(text, label, length);
    if (known != NO_ID)
        return known;
    label[length] = '\0';
    char *first = strchr(label, ':'), *last = first ? strrchr(first + 1, ':') : NULL;
    if (dialect->names_thread && (!strcmp(label, ":INVALID:") || !strcmp(label, ":GC:")))
        return profile_add_marker(text->profile, label[1] == 'G' ? "[GC]" : "[unknown Python code]");
    const char *line = last ? last + 1 + (last[1] == '-') : "";
    if (!*line || line[strspn(line, DIGITS)] || first == label || last == first + 1)
        return text_profile_label(text, label);
    *first = *last = '\0';
    /* A script's name need not end in .py, but austinp's native frames are not Python's either. */
    bool is_python = guess_language("", label) == LANGUAGE_PYTHON ||
                     (dialect->names_thread && !strchr(text_base_name(label), '.') &&
                      !strchr(first + 1, ':') && strcmp(label, "kernel") != 0 && !strchr(label, '@'));
    if (is_python)
        return text_profile_python_frame(text, first + 1, label, (uint32_t)text_small_number(last + 1));
    *first = *last = ':';
    return text_profile_label(text, label);
}
