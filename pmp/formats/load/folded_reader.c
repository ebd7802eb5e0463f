/* Folded stacks: on each line, frames from the root joined by ';', a blank, and a count. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/load/folded_dialects.h"
#include "formats/load/readers.h"

enum { BILLION = 1000000000 };

typedef struct {
    uint64_t whole, billionths;
} Count;

/* A first line without a ';' is a stack of one frame or a title, which only the rest of the file can tell. */
typedef struct {
    char *text;
    size_t line;
    Count count;
    bool stands_apart; /* only it has an empty line after it */
} Heading;

typedef struct {
    TextProfile *text;
    Dialect dialect;
    size_t stacks, first_line;
    size_t with_two_counts;
    Heading heading;
    Error not_a_stack; /* of a first line without a count, which is a title if stacks follow */
    Map fractions;     /* by SampleId */
    uint64_t scale;    /* that makes all counts whole */
} Reader;

static const char *last_word(const char *start, const char *end)
{
    while (end > start && (end[-1] > ' ' || !strchr(BLANKS, end[-1])))
        end--;
    return end;
}

static bool parse_count(const char *text, Count *count)
{
    size_t digits = strspn(text, DIGITS);
    *count = (Count){strtoull(text, NULL, 10), 0};
    if (!digits || !text[digits])
        return digits;
    char *end = NULL;
    long double value = text[strspn(text, DIGITS ".eE+-")] ? 0 : strtold(text, &end);
    if (!end || *end)
        return false;
    count->whole = (uint64_t)fminl(value, 2.0L * INPUT_MAX_SAMPLES);
    count->billionths = (uint64_t)roundl(fminl(value - (long double)count->whole, 1) * BILLION);
    return true;
}

bool folded_recognise(const char *line)
{
    return *line != '#' && strchr(line, ';') && parse_count(last_word(line, strchr(line, 0)), &(Count){0});
}

static void count_stack(Reader *reader, const SampleKey *key, Count count)
{
    Profile *profile = reader->text->profile;
    text_profile_count(reader->text, key, count.whole);
    if (!count.billionths || reader->text->lines.failed)
        return;
    profile_add_samples(profile, key, 0);
    *map_insert(&reader->fractions, profile->threads.items[key->thread].latest) += count.billionths;
    while (count.billionths % (BILLION / reader->scale))
        reader->scale *= 10;
}

static void add_stack(Reader *reader, char *frames, size_t length, Count count)
{
    TextProfile *text = reader->text;
    SampleKey key = {.state = reader->dialect.state};
    char *root = dialect_take_thread(&reader->dialect, text, frames, &key.thread);
    for (length -= (size_t)(root - frames); length && !text->lines.failed;) {
        char *separator = memrchr(root, ';', length), *name = separator ? separator + 1 : root;
        if (name < root + length)
            text_profile_push(text,
                              dialect_frame(&reader->dialect, text, name, (size_t)(root + length - name)));
        length = separator ? (size_t)(separator - root) : 0;
    }
    key.stack = text_profile_end_stack(text);
    count_stack(reader, &key, count);
}

static void refuse_count(Reader *reader, const char *line, const char *count)
{
    TextProfile *text = reader->text;
    Error *error = text->lines.input->error;
    TEXT_FAIL(text, "it ends in \"%.40s\", not in a number of samples", count);
    error_advise(error,
                 "pmp opens pprof files, cores, backtraces, perf script's output, and folded stacks with "
                 "lines like \"main;work 12\".");
    if (reader->heading.text && !reader->heading.line && !reader->stacks) {
        *error = reader->not_a_stack;
    } else if (!reader->stacks && !strchr(line, ';')) {
        reader->not_a_stack = *error;
        reader->heading.text = xstrdup(line);
        text->lines.failed = false;
    }
}

static void parse_line(Reader *reader, char *line)
{
    TextProfile *text = reader->text;
    char *last = (char *)last_word(line, strchr(line, 0));
    Count count;
    dialect_take_metrics(&reader->dialect, last);
    if (!parse_count(last, &count)) {
        refuse_count(reader, line, last);
        return;
    }
    /* With a blank before it, it is py-spy's count of samples that had no frames. */
    if (last == line && !text->lines.indentation) {
        TEXT_FAIL(text, "it has a count and no stack");
        return;
    }
    size_t length = text_trim_end(last == line ? last : line, (size_t)(last - line));
    if (reader->heading.line && (reader->stacks == 1 || text->lines.blanks))
        reader->heading.stands_apart = reader->stacks == 1 && text->lines.blanks;
    bool may_be_title = !reader->stacks++ && !reader->heading.text && length && !strpbrk(line, ";([<:");
    if (may_be_title) {
        reader->heading = (Heading){xstrdup(line), text->lines.number, count, false};
        return;
    }
    const char *before = last_word(line, line + length);
    reader->first_line = reader->first_line ? reader->first_line : text->lines.number;
    reader->with_two_counts += before > line && parse_count(before, &(Count){0});
    add_stack(reader, line, length, count);
}

static void judge_heading(Reader *reader)
{
    TextProfile *text = reader->text;
    Heading *heading = &reader->heading;
    size_t length = strlen(heading->text);
    const char *before = last_word(heading->text, heading->text + length);
    bool has_two_counts = before > heading->text && parse_count(before, &(Count){0});
    bool is_frame =
        heading->line &&
        (reader->stacks == 1 || interner_find(&text->labels, heading->text, length, &(uint32_t){0}) ||
         (before == heading->text && !(heading->stands_apart && reader->stacks > 2)));
    reader->stacks -= heading->line && !is_frame;
    if (is_frame) {
        reader->first_line = heading->line;
        reader->with_two_counts += has_two_counts;
        add_stack(reader, heading->text, length, heading->count);
    } else if (reader->stacks) {
        char *note =
            xasprintf("The line that starts \"%.60s\" looks like a title, and was skipped.", heading->text);
        profile_add_typed_note(text->profile, NOTE_INACCURACY, note);
        free(note);
    } else {
        text->lines.failed = true;
        *text->lines.input->error = reader->not_a_stack;
    }
}

static void refuse_comparison(Reader *reader)
{
    Input *input = reader->text->lines.input;
    reader->text->lines.failed = true;
    input_fail(input, "line", reader->first_line, "each line has two counts, as in difffolded's comparisons");
    error_advise(input->error, "Compare the two files that it was made from: pmp --load AFTER --diff=BEFORE");
}

static void scale_counts(Reader *reader)
{
    Profile *profile = reader->text->profile;
    while (reader->scale > 1 && reader->text->samples + reader->stacks > INPUT_MAX_SAMPLES / reader->scale)
        reader->scale /= 10;
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t whole = 0;
        SampleKey key = *profile_sample(profile, id, &whole);
        const uint64_t *fraction = map_find(&reader->fractions, id);
        profile_add_samples(profile, &key,
                            whole * (reader->scale - 1) +
                                (fraction ? *fraction / (BILLION / reader->scale) : 0));
    }
    char *note =
        xasprintf("The file has fractions, so its counts are multiplied by %" PRIu64 ".", reader->scale);
    profile_add_note(profile, note);
    free(note);
    profile->run.frequency = 0;
    /* Beside other files, its counts would weigh too much. */
    note = xasprintf("fractions of 1/%" PRIu64, reader->scale);
    reader->text->measure = profile_add_string(profile, note);
    free(note);
}

void read_folded(TextProfile *text)
{
    Reader reader = {.text = text, .dialect = DIALECT_PLAIN, .scale = 1};
    for (char *line; (line = text_lines_next(&text->lines));) {
        if (*line == '#')
            dialect_read_comment(&reader.dialect, text, line);
        else
            parse_line(&reader, line);
    }
    if (!text->lines.failed && reader.heading.text)
        judge_heading(&reader);
    if (!text->lines.failed && reader.stacks && reader.with_two_counts == reader.stacks)
        refuse_comparison(&reader);
    if (!text->lines.failed && reader.fractions.count)
        scale_counts(&reader);
    VECTOR_FOR_EACH (thread, &text->profile->threads)
        thread->latest = NO_ID; /* the order of lines says nothing of time */
    free(reader.heading.text);
    map_deinit(&reader.fractions);
}
