/* Folded stacks: on each line, frames from the root joined by ';', a blank, and a count. */
#include <string.h>

#include "base/alloc.h"
#include "base/interner.h"
#include "base/text.h"
#include "formats/load/readers.h"

#define BLANKS " \t\f\v"
#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    Input *input;
    Encoding encoding;
    Profile *profile;
    ThreadId thread;
    VECTOR(char) line; /* UTF-8, with a NUL */
    size_t line_number;
    bool after_return;
    Interner texts;
    VECTOR(FrameId) frame_of_text, stack;
    uint64_t samples, frames;
} Reader;

#define FAIL(reader, ...) input_fail((reader)->input, "line", (reader)->line_number, __VA_ARGS__)

static uint32_t unit_at(const Reader *reader, size_t offset)
{
    const uint8_t *bytes = (const uint8_t *)reader->input->bytes + offset;
    if (reader->encoding == ENCODING_UTF8)
        return bytes[0];
    size_t high = reader->encoding == ENCODING_UTF16_LITTLE;
    return (uint32_t)bytes[high] << 8 | bytes[1 - high];
}

static void append_utf8(Reader *reader, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (unsigned)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    VECTOR_PUSH(&reader->line, (char)(leads[more] | character >> (6 * more)));
    while (more--)
        VECTOR_PUSH(&reader->line, (char)(0x80 | ((character >> (6 * more)) & 0x3f)));
}

static void decode_line(Reader *reader, size_t size)
{
    reader->line.count = 0;
    VECTOR_RESERVE(&reader->line, size + 1);
    if (reader->encoding == ENCODING_UTF8) {
        memcpy(reader->line.items, reader->input->bytes, size);
        reader->line.count = size;
    }
    for (size_t at = 0; reader->encoding != ENCODING_UTF8 && at < size; at += 2) {
        uint32_t character = unit_at(reader, at), next = at + 2 < size ? unit_at(reader, at + 2) : 0;
        if ((character & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        append_utf8(reader, character);
    }
    VECTOR_PUSH(&reader->line, '\0');
}

/* Takes one line, ended by LF, CR, both or the input's end. */
static bool read_line(Reader *reader)
{
    Input *input = reader->input;
    size_t width = reader->encoding == ENCODING_UTF8 ? 1 : 2, size = 0;
    uint32_t unit = 0;
    if (++reader->line_number > INPUT_MAX_RECORDS)
        return FAIL(reader, "there are more than the limit of %d lines", INPUT_MAX_RECORDS);
    for (;; size += width) {
        if (size + width > input->size) {
            if (size > INPUT_MAX_RECORD)
                return FAIL(reader, "it is longer than the limit of 16 MiB");
            if (!input_fill(input, 2 * size + width))
                return false;
            if (size + width > input->size)
                break;
        }
        unit = unit_at(reader, size);
        if (unit == '\n' || unit == '\r')
            break;
        if (!unit)
            return FAIL(reader, "it holds a NUL byte, which folded stacks never do");
    }
    if (size < input->size && size + width > input->size)
        return FAIL(reader, "the UTF-16 text ends in half a character");
    if (reader->after_return && unit == '\n' && !size)
        reader->line_number--;
    reader->after_return = unit == '\r';
    decode_line(reader, size);
    input_consume(input, size < input->size ? size + width : size);
    return true;
}

/* Takes apart "spin (work.py)" and "heavy (cext.c:13)". Other names stay whole, but py-spy's "read
 * (libc.so.6)" tells a module. */
static void split_place(Profile *profile, char *text, Function *function, Frame *frame)
{
    char *opening = NULL;
    for (char *found = text; (found = strstr(found, " (")); found++)
        opening = found;
    if (!opening || opening == text || !text_ends_with(opening, ")"))
        return;
    char *file = xstrndup(opening + 2, strlen(opening) - 3), *colon = strrchr(file, ':');
    size_t digits = colon ? strspn(colon + 1, DIGITS) : 0;
    if (digits && digits < 10 && !colon[1 + digits] && colon != file) {
        frame->line = (uint32_t)strtoul(colon + 1, NULL, 10);
        *colon = '\0';
    }
    if (frame->line || guess_language("", file) == LANGUAGE_PYTHON) {
        *opening = '\0';
        function->file = frame->file = profile_add_string(profile, file);
        function->language = guess_language(text, file);
    } else if (text_ends_with(file, ".so") || strstr(file, ".so.")) {
        function->module = profile_add_string(profile, file);
    }
    free(file);
}

static FrameId add_frame(Reader *reader, char *text)
{
    uint32_t id = interner_add(&reader->texts, text, strlen(text));
    if (id < reader->frame_of_text.count)
        return reader->frame_of_text.items[id];
    Function function = {.language = guess_language(text, "")};
    Frame frame = {0};
    if (function.language != LANGUAGE_MARKER)
        split_place(reader->profile, text, &function, &frame);
    function.name = profile_add_string(reader->profile, text);
    frame.function = profile_add_function(reader->profile, &function);
    frame.readings = readings_of_language(function.language);
    VECTOR_PUSH(&reader->frame_of_text, profile_add_frame(reader->profile, &frame));
    return reader->frame_of_text.items[id];
}

static size_t trim_end(char *text, size_t length)
{
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return length;
}

static bool parse_count(Reader *reader, const char *text, uint64_t *count)
{
    size_t digits = strspn(text, DIGITS);
    const char *rest = text + digits;
    if (*rest == '.')
        rest += 1 + strspn(rest + 1, "0");
    if (!digits || *rest) {
        FAIL(reader, "it ends in \"%.40s\", not in a whole number of samples", text);
        return error_advise(reader->input->error,
                            "pmp opens pprof files, and folded stacks with lines like \"main;work 12\".");
    }
    *count = strtoull(text, NULL, 10);
    if (*count > INPUT_MAX_SAMPLES - reader->samples)
        return FAIL(reader, "the counts add up to more than the limit of 2^53");
    reader->samples += *count;
    return true;
}

static bool parse_stack(Reader *reader, char *text, size_t length)
{
    reader->stack.count = 0;
    while (length) {
        char *separator = memrchr(text, ';', length), *name = separator ? separator + 1 : text;
        if (*name)
            VECTOR_PUSH(&reader->stack, add_frame(reader, name));
        if (reader->stack.count > INPUT_MAX_DEPTH)
            return FAIL(reader, "the stack is deeper than the limit of %d frames", INPUT_MAX_DEPTH);
        length = separator ? (size_t)(separator - text) : 0;
        text[length] = '\0';
    }
    if ((reader->frames += reader->stack.count) > INPUT_MAX_FRAMES)
        return FAIL(reader, "the stacks hold more than the limit of %d frames", INPUT_MAX_FRAMES);
    if (reader->frame_of_text.count > INPUT_MAX_ENTRIES ||
        profile_sample_count(reader->profile) >= INPUT_MAX_ENTRIES)
        return FAIL(reader, "there are more than the limit of %d names or stacks", INPUT_MAX_ENTRIES);
    return true;
}

static bool parse_line(Reader *reader, char *text)
{
    while (text_starts_with(text, BYTE_ORDER_MARK)) /* not only on line 1: files get concatenated */
        text += strlen(BYTE_ORDER_MARK);
    char *first = text + strspn(text, BLANKS);
    if (!*first || *first == '#')
        return true;
    char *last = first + trim_end(first, strlen(first));
    while (last > first && !strchr(BLANKS, last[-1]))
        last--;
    uint64_t count = 0;
    if (!parse_count(reader, last, &count))
        return false;
    if (last == text) /* with a blank before it, it is py-spy's count of samples that had no frames */
        return FAIL(reader, "it has a count and no stack");
    size_t length = last == first ? 0 : trim_end(first, (size_t)(last - first));
    if (!parse_stack(reader, first, length))
        return false;
    SampleKey key = {.thread = reader->thread, .state = STATE_UNKNOWN};
    key.stack = profile_add_stack(reader->profile, reader->stack.items, reader->stack.count);
    if (count)
        profile_add_samples(reader->profile, &key, count);
    return true;
}

bool read_folded(Input *input, Encoding encoding, Profile *profile)
{
    Reader reader = {.input = input, .encoding = encoding, .profile = profile};
    reader.thread = profile_add_thread(profile, profile_add_process(profile, 0, "", ""), 0, "");
    profile->run.suspended = -1;
    VECTOR_PUSH(&reader.line, '\0');
    bool good = true;
    while (good && (input->size || !input->ended))
        good = read_line(&reader) && parse_line(&reader, reader.line.items);
    profile->threads.items[reader.thread].latest = NO_ID; /* the order of lines says nothing of time */
    VECTOR_FREE(&reader.line);
    VECTOR_FREE(&reader.frame_of_text);
    VECTOR_FREE(&reader.stack);
    interner_deinit(&reader.texts);
    return good;
}
