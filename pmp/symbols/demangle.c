#include "symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "symbols/cpu_limit.h"

/* Keeps out libiberty's main header, which declares an xmalloc of its own. */
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>
#else /* binutils' own place for them, as on Red Hat and Alpine */
#include <ansidecl.h>
#include <demangle.h>
#endif

enum { MAX_DEMANGLED_LENGTH = 4096 };

#define MAX_CPU_TIME (50 * MILLISECOND)

typedef struct {
    const char *name;
    Language language;
    char text[MAX_DEMANGLED_LENGTH + sizeof "..."];
    size_t length;
    jmp_buf full;
} Output;

/* Back-references let a short name expand without end, so this leaves the demangler once there is enough. */
static void append(const char *piece, size_t length, void *argument)
{
    Output *output = argument;
    size_t room = MAX_DEMANGLED_LENGTH - output->length, taken = length < room ? length : room;
    if (taken)
        memcpy(output->text + output->length, piece, taken);
    output->length += taken;
    output->text[output->length] = '\0';
    if (taken < length) {
        memcpy(output->text + output->length, "...", sizeof "...");
        longjmp(output->full, 1);
    }
}

static void run_demanglers(void *argument)
{
    Output *output = argument;
    if (setjmp(output->full))
        return;
    output->language = LANGUAGE_RUST;
    if (rust_demangle_callback(output->name, DMGL_NO_OPTS, append, output))
        return;
    output->language = LANGUAGE_CPP;
    output->length = 0;
    /* libiberty's own limit refuses names over 1,024 bytes, which templates reach. Ours bounds its stack. */
    if (strlen(output->name) > MAX_DEMANGLED_LENGTH ||
        !cplus_demangle_v3_callback(output->name, DMGL_NO_RECURSE_LIMIT, append, output))
        output->length = 0;
}

/* C++'s parameter packs and Rust's lifetime binders can keep libiberty busy for years with no output. */
static bool may_loop(const char *name)
{
    static const char *const codes[] = {"Dp", "sp", "sZ", "sP", "FG", "DG"};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (strstr(name, codes[i]))
            return true;
    return false;
}

static const char *after_parentheses(const char *text)
{
    size_t depth = 0;
    do
        depth += (size_t)(*text == '(') - (size_t)(*text == ')');
    while (*++text && depth);
    return text;
}

/* Past a parameter list that libiberty keeps: that of a lambda, or of the function around a local name. */
static const char *skip_parameters(const char *name, const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    bool names_operator = at - name >= 8 && text_starts_with(at - 8, "operator()");
    if (*at != '(' || names_operator || text_starts_with(at, "(anonymous namespace)"))
        return at;
    const char *end = after_parentheses(at);
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (text_starts_with(end, qualifiers[i]))
            end += strlen(qualifiers[i]);
    bool ends_thunk = !*end && strstr(name, "thunk to ");
    return text_starts_with(end, "::") || *end == '#' || ends_thunk ? end : at;
}

static char *without_parameters(const char *name)
{
    char *copy = xmalloc(strlen(name) + 1), *end = copy;
    for (const char *at = name; *at;) {
        const char *next = skip_parameters(name, at);
        if (text_starts_with(at, "[abi:") && strchr(at, ']'))
            next = strchr(at, ']') + 1;
        if (next == at)
            *end++ = *next++;
        at = next;
    }
    *end = '\0';
    return copy;
}

char *demangle(const char *name, Language *language)
{
    if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_R"))
        return NULL;
    Output output = {.name = name};
    if (!may_loop(name))
        run_demanglers(&output);
    else if (!cpu_limit_run(MAX_CPU_TIME, run_demanglers, &output))
        return NULL;
    if (!output.length)
        return NULL;
    *language = output.language;
    return output.language == LANGUAGE_CPP ? without_parameters(output.text) : xstrdup(output.text);
}
