#include "formats/load/printed_stack.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/load/guess.h"
#include "symbols/clean_name.h"

enum { FOLDED_READINGS = READING_MIXED | READING_NATIVE };

/* The signs of an operator are no brackets. */
static size_t token_length(const char *text)
{
    if (!text_starts_with(text, "operator"))
        return 1;
    const char *end = text + strlen("operator");
    end += text_starts_with(end, "()") ? 2 : strspn(end, "<>=-");
    return (size_t)(end - text) + (*end == ' ');
}

static int depth_change(char character)
{
    return strchr("(<[{", character) ? 1 : strchr(")>]}", character) ? -1 : 0;
}

size_t printed_name_length(const char *text)
{
    size_t at = 0;
    for (int depth = 0; text[at]; at += token_length(text + at)) {
        if (depth <= 0 && at && text[at - 1] == ' ' && text[at] == '(' &&
            !text_starts_with(text + at, "(anonymous"))
            return at - 1;
        depth += depth_change(text[at]);
    }
    return at;
}

/* Takes the result's type and the parameters off a C++ name, and the hash off one of Rust. */
static void cut_signature(char *name)
{
    enum { RUST_HASH = 16 };
    char *start = name, *parameters = NULL;
    int depth = 0;
    for (char *at = name; *at; at += token_length(at)) {
        if (!depth && *at == ' ' && !parameters)
            start = at + 1;
        if (!depth && *at == ':')
            parameters = NULL; /* they were those of a function around it */
        if (!depth && *at == '(' && at > start && !strchr(".:", at[-1]))
            parameters = at;
        depth += depth_change(*at);
    }
    if (parameters) {
        *parameters = '\0';
        memmove(name, start, (size_t)(parameters - start) + 1);
    }
    char *hash = strrchr(name, ':');
    if (hash && hash > name && hash[1] == 'h' && strspn(hash + 2, HEX_DIGITS) == RUST_HASH &&
        !hash[2 + RUST_HASH])
        hash[-1] = '\0';
}

static bool has_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

static bool is_in_c_library(const PrintedFrame *frame, const char *name)
{
    static const char *const sources[] = {"sysdeps/", "nptl/", "../csu/", NULL};
    static const char *const inner[] = {"__GI_",       "__libc_",        "__lll_",
                                        "__futex_",    "__pthread_",     "__clock_nanosleep",
                                        "__nanosleep", "__new_sem_wait", NULL};
    const char *module = text_base_name(frame->module);
    return text_starts_with(module, "libc.so") || text_starts_with(module, "libc-2") ||
           text_starts_with(module, "libpthread") || text_starts_with(module, "ld-musl") ||
           has_any(frame->file, sources) || (*name == '_' && !strchr(name, ':') && has_any(name, inner));
}

/* Inside glibc, a public function goes by an alias such as __GI___poll. */
static const char *without_alias(const char *name)
{
    static const char *const only_private[] = {"futex", "lll_", "_ex", "_slow", "_common", "cancel", NULL};
    name += text_starts_with(name, "__GI_") ? strlen("__GI_") : 0;
    if (has_any(name, only_private) || !text_starts_with(name, "__"))
        return name;
    name += strspn(name, "_");
    return name + (text_starts_with(name, "libc_") ? strlen("libc_") : 0);
}

static bool is_start_up(const char *name)
{
    static const char *const names[] = {"_start",
                                        "__libc_start_main",
                                        "__libc_start_main_impl",
                                        "__libc_start_call_main",
                                        "start_thread",
                                        "clone",
                                        "clone3",
                                        "__clone",
                                        "__clone3",
                                        "__GI___clone",
                                        "__GI___clone3"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

/* A function without a name goes by its module, as a marker, since two such need not be the same. */
static char *name_of(const PrintedFrame *printed)
{
    bool in_kernel = strstr(printed->module, "[kernel") || strstr(printed->module, ".ko") ||
                     strstr(printed->module, "vmlinux");
    if (!*printed->name) {
        const char *module = text_base_name(printed->module);
        return *module == '[' ? xstrdup(module) : xasprintf("[%s]", *module ? module : "unknown");
    }
    char *name = xstrdup(printed->name);
    cut_signature(name);
    CleanName clean = clean_name(name, LANGUAGE_COUNT, &(NameContext){0});
    free(name);
    name = xasprintf("%s%s", clean.text, in_kernel ? "_[k]" : "");
    free(clean.text);
    return name;
}

static KeptFrame make_frame(Profile *profile, const PrintedFrame *printed)
{
    char *name = name_of(printed);
    Function function = {.name = profile_add_string(profile, name),
                         .language = text_ends_with(printed->module, ".map") && *printed->name
                                         ? LANGUAGE_JIT
                                         : guess_language(name, printed->file)};
    if (function.language != LANGUAGE_MARKER) {
        function.module = profile_add_string(profile, printed->module);
        function.file = profile_add_string(profile, printed->file);
    }
    KeptFrame kept = {{profile_add_function(profile, &function), function.file,
                       function.file ? printed->line : 0, readings_of_language(function.language),
                       printed->is_inlined},
                      is_in_c_library(printed, name) ? profile_add_string(profile, without_alias(name)) : 0,
                      is_start_up(name)};
    free(name);
    return kept;
}

void printed_stack_add(PrintedStack *stack, TextProfile *text, const PrintedFrame *frame)
{
    uint64_t key[] = {hash_text(frame->name), hash_text(frame->module), hash_text(frame->file),
                      (uint64_t)frame->line << 1 | frame->is_inlined};
    uint32_t id = interner_add(&stack->seen, key, sizeof key);
    if (id == stack->of_seen.count)
        VECTOR_PUSH(&stack->of_seen, make_frame(text->profile, frame));
    VECTOR_PUSH(&stack->frames, stack->of_seen.items[id]);
    if (stack->frames.count > INPUT_MAX_DEPTH)
        TEXT_FAIL(text, "the stack is deeper than the limit of %d frames", INPUT_MAX_DEPTH);
}

static void read_wait(PrintedStack *stack, const Profile *profile, size_t depth)
{
    static const char *const waits[] = {"futex", "lll_lock_wait", "poll",    "select",     "nanosleep",
                                        "pause", "accept",        "sigwait", "sigsuspend", "sigtimedwait",
                                        "wait4", "waitpid",       "cond_",   "sem_wait",   NULL};
    static const char *const wakes[] = {"wake",   "signal", "broadcast", "ctl",
                                        "create", "init",   "destroy",   NULL};
    static const char *const locks[] = {"mutex_lock", "rwlock_rdlock", "rwlock_wrlock", NULL};
    bool wakes_others = false;
    stack->waits = stack->awaits_lock = false;
    for (size_t i = 0; i < depth && (!i || stack->frames.items[i].public_name); i++) {
        const Function *function = profile_function(profile, stack->frames.items[i].frame.function);
        const char *name = profile_string(profile, function->name);
        /* Without debug information, only its name shows that a function is the C library's. */
        bool is_libcs =
            stack->frames.items[i].public_name ||
            (!function->module && !function->file && (*name == '_' || text_starts_with(name, "epoll_")));
        stack->waits |= is_libcs && has_any(name, waits);
        stack->awaits_lock |= has_any(name, locks);
        wakes_others |= has_any(name, wakes);
    }
    stack->waits &= !wakes_others;
    stack->awaits_lock &= stack->waits;
}

static void push(TextProfile *text, Frame frame, unsigned hidden)
{
    frame.readings &= (uint16_t)~hidden;
    text_profile_push(text, profile_add_frame(text->profile, &frame));
}

static bool is_named(const Profile *profile, const KeptFrame *kept, const char *name)
{
    return !strcmp(profile_string(profile, profile_function(profile, kept->frame.function)->name), name);
}

StackId printed_stack_end(PrintedStack *stack, TextProfile *text)
{
    const KeptFrame *frames = stack->frames.items;
    size_t own = stack->frames.count;
    /* Unnamed frames of the C library count as start-up code too. */
    while (own > 1 &&
           (frames[own - 1].starts_up || (frames[own - 1].public_name && own < stack->frames.count)))
        own--;
    if (own > 1 && own < stack->frames.count && is_named(text->profile, &frames[own - 1], "[unknown]") &&
        is_named(text->profile, &frames[own - 2], "main")) /* printed without its module */
        own--;
    read_wait(stack, text->profile, own);
    for (size_t i = 0; i < stack->frames.count; i++) {
        push(text, frames[i].frame, i >= own || frames[i].public_name ? FOLDED_READINGS : 0);
        if (i >= own || !frames[i].public_name || (i + 1 < own && frames[i + 1].public_name))
            continue;
        Function entry = *profile_function(text->profile, frames[i].frame.function);
        entry.name = frames[i].public_name;
        entry.file = 0;
        if (!entry.module && entry.language != LANGUAGE_MARKER)
            entry.module = profile_add_string(text->profile, "libc.so.6");
        push(text,
             (Frame){.function = profile_add_function(text->profile, &entry), .readings = FOLDED_READINGS},
             0);
    }
    stack->frames.count = 0;
    return text_profile_end_stack(text);
}

void printed_stack_deinit(PrintedStack *stack)
{
    VECTOR_FREE(&stack->frames);
    VECTOR_FREE(&stack->of_seen);
    interner_deinit(&stack->seen);
}
