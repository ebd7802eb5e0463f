/* What `perf script` prints: a heading for each sample, and then its frames or, on the same line, its only
 * one.
 *
 *   server 15657/15660 [001] 14574.352726:   10101010 task-clock:
 *           12b265 parse+0x175 (/usr/bin/server)
 */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/load/printed_stack.h"
#include "formats/load/readers.h"

typedef struct {
    size_t name_length;
    int32_t pid, tid;
    uint64_t period;
    const char *event, *rest;
    size_t event_length;
} Heading;

typedef struct {
    TextProfile *text;
    PrintedStack stack;
    char *event;     /* the first, which alone is counted */
    uint64_t period; /* of all its samples; 0 if they differ */
    ThreadId thread; /* of the sample in hand; or NO_ID */
} Reader;

static const char *next_word(const char *word)
{
    word += strcspn(word, BLANKS);
    return word + strspn(word, BLANKS);
}

static bool consists_of(const char *word, const char *characters)
{
    return *word && strspn(word, characters) == strcspn(word, BLANKS);
}

/* From the id on. A thread's name may hold blanks and numbers, so each word is tried. */
static bool parse_fields(const char *word, Heading *heading)
{
    if (!consists_of(word, DIGITS "/-"))
        return false;
    const char *slash = word + strspn(word, DIGITS "-");
    heading->pid = *slash == '/' ? text_small_number(word) : 0;
    heading->tid = text_small_number(*slash == '/' ? slash + 1 : word);
    word = next_word(word);
    word = *word == '[' && consists_of(word, DIGITS "[]-") ? next_word(word) : word;
    if (!consists_of(word, DIGITS ".:") || word[strspn(word, DIGITS)] != '.' ||
        word[strcspn(word, BLANKS) - 1] != ':')
        return false;
    word = next_word(word);
    heading->period = consists_of(word, DIGITS) ? strtoull(word, NULL, 10) : 0;
    heading->event = heading->period ? next_word(word) : word;
    heading->event_length = strcspn(heading->event, BLANKS);
    heading->rest = next_word(heading->event);
    return heading->event_length && heading->event[--heading->event_length] == ':';
}

static bool parse_heading(const char *line, Heading *heading)
{
    enum { LONGEST_NAME = 64 };
    for (const char *word = next_word(line); *word && word - line < LONGEST_NAME; word = next_word(word)) {
        heading->name_length = (size_t)(word - line);
        if (parse_fields(word, heading))
            return true;
    }
    return false;
}

bool perf_script_recognise(const char *line)
{
    return *line != '#' && parse_heading(line, &(Heading){0});
}

static void parse_frame(Reader *reader, char *line)
{
    char *name = (char *)next_word(line), *module = NULL;
    for (char *found = line; (found = strstr(found, " (")); found++)
        module = module && text_starts_with(found, " (deleted)") ? module : found;
    if (!consists_of(line, HEX_DIGITS) || !module || module < name || !text_ends_with(module, ")"))
        return;
    *module = module[strlen(module + 1)] = '\0';
    module += 2;
    char *offset = strrchr(name, '+');
    if (offset && text_starts_with(offset, "+0x"))
        *offset = '\0';
    bool is_inlined = !strcmp(module, "inlined");
    printed_stack_add(
        &reader->stack, reader->text,
        &(PrintedFrame){strcmp(name, "[unknown]") ? name : "", is_inlined ? "" : module, "", 0, is_inlined});
}

static bool is_of_time(const char *event)
{
    return strstr(event, "-clock") || strstr(event, "cycles");
}

static void end_sample(Reader *reader)
{
    if (reader->thread == NO_ID)
        return;
    SampleKey key = {printed_stack_end(&reader->stack, reader->text), reader->thread, .state = STATE_UNKNOWN};
    if (is_of_time(reader->event)) {
        key.state = STATE_RUNNING;
        key.cpu = CPU_HAD;
    }
    text_profile_count(reader->text, &key, 1);
    reader->thread = NO_ID;
}

static void begin_sample(Reader *reader, char *line, const Heading *heading)
{
    Profile *profile = reader->text->profile;
    end_sample(reader);
    char *event = xstrndup(heading->event, heading->event_length);
    if (!reader->event) {
        reader->event = xstrdup(event);
        reader->period = heading->period;
    }
    if (!strcmp(event, reader->event)) {
        reader->period = reader->period == heading->period ? reader->period : 0;
        text_trim_end(line, heading->name_length);
        reader->thread = text_profile_thread(reader->text, heading->pid, line, heading->tid, line);
        parse_frame(reader, (char *)heading->rest);
    } else {
        char *note = xasprintf("Only the samples of %.100s are counted, and not those of other events.",
                               reader->event);
        profile_add_typed_note(profile, NOTE_INACCURACY, note);
        free(note);
    }
    free(event);
}

static void describe_event(const Reader *reader)
{
    enum { SHORTEST_PERIOD = 1000 };
    Profile *profile = reader->text->profile;
    if (strstr(reader->event, "-clock") && reader->period >= SHORTEST_PERIOD &&
        reader->period <= 100 * SECOND)
        profile->run.frequency = (double)SECOND / (double)reader->period;
    if (is_of_time(reader->event))
        return;
    reader->text->measure = profile_add_string(profile, reader->event);
    char *note = xasprintf("the figures are samples of %.100s, not of time", reader->event);
    profile_add_note(profile, note);
    free(note);
}

void read_perf_script(TextProfile *text)
{
    Reader reader = {.text = text, .thread = NO_ID};
    Heading heading;
    for (char *line; (line = text_lines_next(&text->lines));) {
        if (*line != '#' && parse_heading(line, &heading))
            begin_sample(&reader, line, &heading);
        else if (reader.thread != NO_ID)
            parse_frame(&reader, line);
    }
    end_sample(&reader);
    if (reader.event)
        describe_event(&reader);
    free(reader.event);
    printed_stack_deinit(&reader.stack);
}
