/* pmp's own dumps, as report/dump.c writes them, grouped or not. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/load/readers.h"

enum { LONGEST_CHAIN = 16 };

typedef struct {
    SampleKey key;
    int32_t holder;
    LinkKind link;
    size_t walk;
} Dumped;

typedef struct {
    TextProfile *text;
    int32_t pid;
    char *command;
    VECTOR(Dumped) threads; /* of the dump in hand, whose holders may come later */
    Map places;             /* from a tid to its index there */
    size_t first;           /* of those that share the stack in hand */
    SampleKey shared;       /* what its heading says */
    bool is_in_stack, is_task, has_deadlock;
    size_t heading_indentation, indentation; /* that of its frames */
} Reader;

/* ": waiting in futex, wants the GIL" of the heading of a thread, a task or a group; NULL for any other line.
 */
static const char *state_of(const char *line)
{
    static const char *const states[] = {": running", ": waiting", ": state unknown", ": ready to run"};
    const char *end = line + strspn(line, DIGITS), *state = NULL;
    bool is_group = end > line && (text_starts_with(end, " threads:") || text_starts_with(end, " tasks:"));
    if (!is_group && !text_starts_with(line, "Thread") && !text_starts_with(line, "Task"))
        return NULL;
    for (const char *colon = line; (colon = strchr(colon + 1, ':')) && !state;) {
        bool ends_name = colon[-1] == '"' || !memchr(line, '"', (size_t)(colon - line));
        for (size_t i = 0; ends_name && i < COUNT_OF(states); i++)
            state = text_starts_with(colon, states[i]) ? colon : state;
    }
    return state;
}

bool dumps_recognise(const char *line)
{
    return state_of(line) && !folded_recognise(line);
}

static void end_stack(Reader *reader)
{
    if (!reader->is_in_stack)
        return;
    StackId stack = text_profile_end_stack(reader->text);
    for (size_t i = reader->first; i < reader->threads.count; i++)
        reader->threads.items[i].key.stack = stack;
    reader->is_in_stack = false;
}

static Dumped *holder_of(const Reader *reader, const Dumped *thread)
{
    const uint64_t *place = thread->holder ? map_find(&reader->places, (uint64_t)thread->holder) : NULL;
    return place ? &reader->threads.items[*place] : NULL;
}

static StackId blame_of(const Reader *reader, const Dumped *waiter)
{
    TextProfile *text = reader->text;
    const Dumped *chain[LONGEST_CHAIN + 1] = {waiter};
    size_t length = 0;
    for (const Dumped *next; length < LONGEST_CHAIN && (next = holder_of(reader, chain[length]));) {
        bool is_repeat = false;
        for (size_t i = 0; i <= length; i++)
            is_repeat |= chain[i] == next;
        if (is_repeat)
            break;
        chain[++length] = next;
    }
    for (size_t i = length; i > 0; i--) {
        size_t depth = 0;
        const FrameId *frames = profile_stack(text->profile, chain[i]->key.stack, &depth);
        for (size_t j = 0; j < depth; j++)
            text_profile_push(text, frames[j]);
        text_profile_push(text, profile_add_link(text->profile, chain[i - 1]->link));
    }
    return length ? 1 + text_profile_end_stack(text) : 0;
}

static void add_cycle(const Reader *reader, Dumped *start)
{
    Profile *profile = reader->text->profile;
    VECTOR(DeadlockMember) members = {0};
    for (Dumped *member = start; !members.count || member != start; member = holder_of(reader, member)) {
        const Thread *thread = &profile->threads.items[member->key.thread];
        member->key.deadlock = DEADLOCK_MEMBER;
        VECTOR_PUSH(&members,
                    (DeadlockMember){0, profile->processes.items[thread->process].pid, thread->tid,
                                     profile_add_string(profile, profile_string(profile, thread->name)),
                                     member->key.object, member->key.stack});
    }
    bool is_known = false;
    VECTOR_FOR_EACH (known, &profile->deadlocked)
        is_known |= known->tid == members.items[0].tid;
    if (!is_known)
        profile_add_deadlock(profile, members.items, members.count);
    VECTOR_FREE(&members);
}

/* A cycle counts only in a dump that calls it a deadlock: one of its waits may have had a timeout. */
static void find_deadlocks(Reader *reader)
{
    for (size_t walk = 1; walk <= reader->threads.count; walk++) {
        Dumped *end = &reader->threads.items[walk - 1];
        for (; end && !end->walk; end = end->link == LINK_BLOCKED_BY ? holder_of(reader, end) : NULL)
            end->walk = walk;
        if (end && end->walk == walk)
            add_cycle(reader, end);
    }
}

static void end_dump(Reader *reader)
{
    end_stack(reader);
    if (reader->has_deadlock)
        find_deadlocks(reader);
    VECTOR_FOR_EACH (thread, &reader->threads) {
        thread->key.blame = reader->text->lines.failed ? 0 : blame_of(reader, thread);
        reader->text->profile->threads.items[thread->key.thread].holder = thread->holder;
        text_profile_count_dumped(reader->text, &thread->key);
    }
    reader->threads.count = reader->first = 0;
    reader->has_deadlock = false;
    map_deinit(&reader->places);
}

static void add_thread(Reader *reader, int32_t tid, const char *name)
{
    Profile *profile = reader->text->profile;
    if (tid && !reader->is_task && map_find(&reader->places, (uint64_t)tid) &&
        reader->first == reader->threads.count) {
        reader->is_in_stack = false;
        end_dump(reader);
        reader->is_in_stack = true;
    }
    const char *command = reader->command ? reader->command : "";
    char *program = xstrndup(command, strcspn(command, " "));
    Dumped thread = {.key = reader->shared};
    thread.key.thread = text_profile_thread(reader->text, reader->pid, text_base_name(program), tid, name);
    profile_rename_process(profile, profile->threads.items[thread.key.thread].process,
                           text_base_name(program), command);
    free(program);
    *map_insert(&reader->places, (uint64_t)tid) = reader->threads.count;
    VECTOR_PUSH(&reader->threads, thread);
}

static void begin_stack(Reader *reader, char *line, char *state)
{
    end_stack(reader);
    SampleKey *key = &reader->shared;
    *key = (SampleKey){.state = text_starts_with(state, ": waiting unint") ? STATE_DISK
                                : text_starts_with(state, ": waiting")     ? STATE_WAITING
                                : text_starts_with(state, ": r")           ? STATE_RUNNING
                                                                           : STATE_UNKNOWN,
                       .gil = text_ends_with(state, ", holds the GIL")   ? GIL_HELD
                              : text_ends_with(state, ", wants the GIL") ? GIL_WAITING
                                                                         : GIL_UNRELATED};
    if (key->gil)
        *strrchr(state, ',') = '\0';
    const char *wait = strstr(state, " in ");
    key->wait = wait ? profile_add_string(reader->text->profile, wait + strlen(" in ")) : 0;
    reader->first = reader->threads.count;
    reader->is_in_stack = true;
    reader->heading_indentation = reader->text->lines.indentation;
    *state = '\0';
    reader->is_task = text_starts_with(line, "Task") || text_ends_with(line, " tasks");
    char *name = strchr(line, '"'), *id = strchr(line, ' ');
    if (name && state - name > 1)
        state[-1] = '\0';
    if (*line == 'T')
        add_thread(reader, id ? text_small_number(id + 1) : 0, name ? name + 1 : "");
}

/* "worker" 11 12, "main" 10 */
static void take_members(Reader *reader, char *list)
{
    for (char *name = list, *end; *name == '"' && (end = strstr(name + 1, "\" "));) {
        *end++ = '\0';
        for (; *end == ' ' && text_small_number(end + 1); end += 1 + strspn(end + 1, DIGITS))
            add_thread(reader, text_small_number(end + 1), name + 1);
        name = end + strspn(end, ", ");
    }
}

static ObjectKind kind_of(const char *object, const char *wait)
{
    if (!strcmp(object, "GIL"))
        return OBJECT_GIL;
    if (text_starts_with(object, "join"))
        return OBJECT_THREAD;
    if (text_starts_with(object, "child"))
        return OBJECT_CHILD;
    if (text_starts_with(object, "client "))
        return OBJECT_CLIENT;
    return strstr(wait, "socket")                                                           ? OBJECT_PEER
           : strstr(wait, "pipe")                                                           ? OBJECT_PIPE
           : strstr(wait, "flock") || strstr(wait, "fcntl")                                 ? OBJECT_FILE_LOCK
           : text_starts_with(object, "condition") || text_starts_with(object, "semaphore") ? OBJECT_CONDITION
                                                                                            : OBJECT_LOCK;
}

static void set_wait(Dumped *thread, const Dumped *wait)
{
    thread->key.object = wait->key.object;
    thread->key.object_kind = wait->key.object_kind;
    thread->holder = wait->holder;
    thread->link = wait->link;
}

/* journal_lock, blocked by thread 7 (for threads 8 9) */
static void take_wait(Reader *reader, char *object)
{
    Profile *profile = reader->text->profile;
    char *some = strstr(object, " (for thread"), *blocked = strstr(object, ", blocked by thread ");
    char *link = blocked ? blocked : strstr(object, ", woken by thread ");
    Dumped wait = {.holder = link ? text_small_number(strpbrk(link, DIGITS) ?: "") : 0,
                   .link = blocked ? LINK_BLOCKED_BY : LINK_WOKEN_BY};
    const char *ids = some ? strpbrk(some, DIGITS) : NULL;
    *(link ? link : some ? some : strchr(object, 0)) = '\0';
    wait.key.object = profile_add_string(profile, object);
    wait.key.object_kind = (uint8_t)kind_of(object, profile_string(profile, reader->shared.wait));
    for (size_t i = reader->first; !some && i < reader->threads.count; i++)
        set_wait(&reader->threads.items[i], &wait);
    for (; ids; ids = strpbrk(ids + strspn(ids, DIGITS), DIGITS)) {
        const uint64_t *place = map_find(&reader->places, (uint64_t)text_small_number(ids));
        if (place && *place < reader->threads.count)
            set_wait(&reader->threads.items[*place], &wait);
    }
}

static void parse_comment(Reader *reader, char *line)
{
    char *rest = line + 1 + strspn(line + 1, BLANKS);
    if (*rest == '"' && reader->is_in_stack && !reader->text->stack.count) {
        take_members(reader, rest);
    } else if (text_starts_with(rest, "waits on ") && !reader->is_task) {
        end_stack(reader);
        take_wait(reader, rest + strlen("waits on "));
    } else if (rest - line <= 3) { /* a local variable is indented further */
        end_stack(reader);
        reader->has_deadlock |= text_small_number(rest) && strcasestr(rest, ". deadlock");
        if (strstr(rest, " tick") && strstr(rest, " sample") && !text_small_number(rest))
            end_dump(reader);
    }
}

/* If the file has lost its indentation, plain words are taken for the noise between dumps. */
static bool is_frame(const Reader *reader, const char *line)
{
    size_t indentation = reader->text->lines.indentation;
    if (!reader->is_in_stack || (reader->text->stack.count && indentation != reader->indentation))
        return false;
    return indentation > reader->heading_indentation || !strchr(line, ' ') || strpbrk(line, "([<");
}

static void parse_line(Reader *reader, char *line)
{
    TextProfile *text = reader->text;
    char *state = (char *)state_of(line);
    if (state) {
        begin_stack(reader, line, state);
    } else if (*line == '#') {
        parse_comment(reader, line);
    } else if (text_starts_with(line, "Process ") || text_starts_with(line, "Processes ")) {
        end_stack(reader);
        const char *command = strstr(line, ": ");
        reader->pid = text_small_number(line + strlen("Process "));
        free(reader->command);
        reader->command = xstrdup(command ? command + 2 : "");
    } else if (is_frame(reader, line)) {
        reader->indentation = text->lines.indentation;
        text_profile_push(text, text_profile_label(text, line));
    } else {
        end_stack(reader);
    }
}

void read_dumps(TextProfile *text)
{
    Reader reader = {.text = text};
    for (char *line; (line = text_lines_next(&text->lines));)
        parse_line(&reader, line);
    end_dump(&reader);
    VECTOR_FREE(&reader.threads);
    free(reader.command);
}
