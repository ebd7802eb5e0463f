/* Backtraces with numbered frames, as gdb, eu-stack and coredumpctl print them. Other lines are passed over.
 *
 *   Thread 2 (Thread 0x7f51 (LWP 15488) "worker"):         TID 15488:
 *   #0  0x00007f51 in poll (fds=0x55) at poll.c:29         #0  0x00007f51 - 1 poll - /usr/lib/libc.so.6
 */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/load/printed_stack.h"
#include "formats/load/readers.h"

typedef struct {
    TextProfile *text;
    PrintedStack stack;
    int32_t pid;
    ThreadId thread; /* from the heading of the stack in hand; or NO_ID */
    char *frame;     /* the last one, which may go on in the next lines; or NULL */
    StringId lock;
} Reader;

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

/* What follows the "#12 "; NULL for any other line. */
static const char *frame_of(const char *line)
{
    size_t digits = *line == '#' ? strspn(line + 1, DIGITS) : 0;
    const char *rest = skip_blanks(line + 1 + digits);
    bool is_frame = digits && rest > line + 1 + digits &&
                    (text_starts_with(rest, "0x") || *rest == '<' || strstr(rest, " ("));
    return is_frame ? rest : NULL;
}

bool backtraces_recognise(const char *line)
{
    return text_starts_with(line, "#0") && frame_of(line);
}

static char *find_last(char *text, const char *part)
{
    char *last = NULL;
    for (char *found = text; (found = strstr(found, part)); found++)
        last = found;
    return last;
}

/* "FILE:LINE", or with a column after it. */
static bool take_source(char *place, PrintedFrame *frame)
{
    char *colon = strchr(text_base_name(place), ':');
    if (!colon || colon == place || !text_small_number(colon + 1) || colon[strspn(colon, DIGITS ":")])
        return false;
    *colon = '\0';
    frame->file = place;
    frame->line = (uint32_t)text_small_number(colon + 1);
    return true;
}

/* From "mutex=0x5610 <journal_lock>". */
static void take_lock(Reader *reader, const char *arguments)
{
    const char *address = strstr(arguments, "mutex=0x");
    address = address ? address : strstr(arguments, "rwlock=0x");
    if (!address || reader->lock)
        return;
    address = strchr(address, '=') + 1;
    const char *end = address + 2 + strspn(address + 2, HEX_DIGITS), *closing = strstr(end, ">)");
    char *name = text_starts_with(end, " <") && closing
                     ? xstrndup(end + 2, (size_t)(closing - end) - 2)
                     : xasprintf("lock %.*s", (int)(end - address), address);
    reader->lock = profile_add_string(reader->text->profile, name);
    free(name);
}

static void take_gdb_frame(Reader *reader, char *name, PrintedFrame *frame)
{
    char *rest = name + printed_name_length(name), *at = find_last(rest, ") at "),
         *from = find_last(rest, ") from ");
    if (!(at && take_source(at + strlen(") at "), frame)) && from && !strchr(from, '"'))
        frame->module = from + strlen(") from ");
    take_lock(reader, rest);
    *rest = '\0';
    frame->name = name;
}

/* After the address come maybe "- 1", the name, " - MODULE" or coredumpctl's " (MODULE + 0x12)", and the
 * source. */
static void take_elfutils_frame(char *name, PrintedFrame *frame)
{
    char *source = strchr(name, '\n');
    if (source) {
        *source++ = '\0';
        take_source(source, frame);
    }
    name += text_starts_with(name, "- 1") ? strlen("- 1") : 0;
    char *dash = find_last(name, " - "), *offset = find_last(name, " + 0x"), *opening = find_last(name, " (");
    if (text_starts_with(name, "- ")) {
        frame->module = name + 2;
        return;
    }
    if (dash) {
        *dash = '\0';
        frame->module = dash + strlen(" - ");
    } else if (opening && offset > opening) {
        *opening = *offset = '\0';
        frame->module = opening + 2;
    }
    frame->name = skip_blanks(name);
}

static bool is_of_gdb(const char *frame)
{
    return !text_starts_with(frame, "0x") ||
           text_starts_with(frame + 2 + strspn(frame + 2, HEX_DIGITS), " in ");
}

static void end_frame(Reader *reader)
{
    char *text = reader->frame;
    if (!text)
        return;
    PrintedFrame frame = {"", "", "", 0, false};
    char *rest = text_starts_with(text, "0x") ? text + 2 + strspn(text + 2, HEX_DIGITS) : text;
    if (is_of_gdb(text))
        take_gdb_frame(reader, rest + (rest == text ? 0 : strlen(" in ")), &frame);
    else
        take_elfutils_frame(rest + strspn(rest, BLANKS), &frame);
    if (!strcmp(frame.name, "??") || !strcmp(frame.name, "n/a"))
        frame.name = "";
    if (!strcmp(frame.module, "n/a"))
        frame.module = "";
    if (!strcmp(frame.name, "<signal handler called>"))
        frame.name = "[signal]";
    printed_stack_add(&reader->stack, reader->text, &frame);
    free(text);
    reader->frame = NULL;
}

/* gdb shows the innermost frame by itself as it attaches or opens a core. */
static void end_stack(Reader *reader)
{
    TextProfile *text = reader->text;
    end_frame(reader);
    if (reader->stack.frames.count > (reader->thread == NO_ID)) {
        SampleKey key = {.stack = printed_stack_end(&reader->stack, text), .thread = reader->thread};
        if (key.thread == NO_ID)
            key.thread = text_profile_thread(text, reader->pid, "", 0, "");
        key.state = reader->stack.waits ? STATE_WAITING : STATE_UNKNOWN;
        key.object_kind = reader->stack.awaits_lock ? OBJECT_LOCK : OBJECT_NONE;
        key.object = reader->stack.awaits_lock ? reader->lock : 0;
        text_profile_count_dumped(text, &key);
    }
    reader->stack.frames.count = 0;
    reader->thread = NO_ID;
    reader->lock = 0;
}

/* 0 for any other line. Without a kernel's id, gdb's own number serves. */
static int32_t thread_of(const char *line)
{
    static const char *const ids[] = {"LWP ", "(process "};
    if (!text_ends_with(line, ":"))
        return 0;
    if (text_starts_with(line, "TID ") || text_starts_with(line, "Stack trace of thread "))
        return text_small_number(strrchr(line, ' ') + 1);
    if (!text_starts_with(line, "Thread ") || !text_ends_with(line, "):"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (strstr(line, ids[i]))
            return text_small_number(strstr(line, ids[i]) + strlen(ids[i]));
    return text_small_number(line + strlen("Thread "));
}

static void begin_thread(Reader *reader, char *line, int32_t tid)
{
    end_stack(reader);
    char *opening = strchr(line, '"'), *closing = strrchr(line, '"');
    if (closing)
        *closing = '\0';
    reader->thread =
        text_profile_thread(reader->text, reader->pid, "", tid, opening < closing ? opening + 1 : "");
}

/* gdb wraps a frame at the terminal's width, and eu-stack has the source on a line of its own. */
static void continue_frame(Reader *reader, const char *line)
{
    enum { LONGEST_FRAME = 1 << 16 };
    const char *frame = reader->frame;
    bool is_place = text_starts_with(line, "at ") || text_starts_with(line, "from ");
    bool goes_on = is_of_gdb(frame)
                       ? text_ends_with(frame, ",") || text_ends_with(frame, "(") ||
                             text_ends_with(frame, "=") || (text_ends_with(frame, ")") && is_place)
                       : !strchr(frame, '\n') && strchr("./", *line);
    if (goes_on && strlen(frame) < LONGEST_FRAME) {
        char *joined = xasprintf("%s%c%s", frame, is_of_gdb(frame) ? ' ' : '\n', line);
        free(reader->frame);
        reader->frame = joined;
    } else if (*line != '[' || is_of_gdb(frame)) { /* but for eu-stack's build id */
        end_frame(reader);
    }
}

static void parse_line(Reader *reader, char *line)
{
    const char *frame = frame_of(line);
    int32_t tid = thread_of(line);
    if (frame) {
        end_frame(reader);
        if (!text_small_number(line + 1) && reader->stack.frames.count)
            end_stack(reader);
        reader->frame = xstrdup(frame);
    } else if (tid) {
        begin_thread(reader, line, tid);
    } else if (text_starts_with(line, "PID ") && strstr(line, " - ")) {
        end_stack(reader);
        reader->pid = text_small_number(line + strlen("PID "));
    } else if (text_starts_with(line, "Backtrace stopped:") || text_starts_with(line, "(More stack frames")) {
        end_frame(reader);
        printed_stack_add(&reader->stack, reader->text, &(PrintedFrame){"[truncated]", "", "", 0, false});
    } else if (reader->frame) {
        continue_frame(reader, line);
    }
}

void read_backtraces(TextProfile *text)
{
    Reader reader = {.text = text, .thread = NO_ID};
    for (char *line; (line = text_lines_next(&text->lines));)
        parse_line(&reader, line);
    end_stack(&reader);
    printed_stack_deinit(&reader.stack);
    profile_add_note(text->profile,
                     "Backtraces do not say what a thread was doing. One counts as waiting if it is "
                     "in a function of the C library that waits.");
}
