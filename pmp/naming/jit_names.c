#include "naming/jit_names.h"

#include <ctype.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/* Short enough to see each tick's new code, long enough to look once for all the frames of a tick. */
#define REFRESH_INTERVAL MILLISECOND

typedef struct {
    PerfMap *map;
    int64_t next_refresh;
} Source;

static void destroy(Source *source)
{
    if (source)
        perf_map_destroy(source->map);
    free(source);
}

void jit_names_add(JitNames *names, uint64_t jit_source, PerfMapWriter writer)
{
    Source *source = xmalloc(sizeof *source);
    *source = (Source){.map = perf_map_create(writer)};
    *map_insert(&names->sources, jit_source) = (uintptr_t)source;
    close(writer.root);
}

void jit_names_forget(JitNames *names, uint64_t jit_source)
{
    destroy(map_find_pointer(&names->sources, jit_source));
    map_remove(&names->sources, jit_source);
}

void jit_names_deinit(JitNames *names)
{
    for (size_t i = 0; i < names->sources.capacity; i++)
        if (names->sources.slots[i].used)
            destroy(map_find_pointer(&names->sources, names->sources.slots[i].key));
    map_deinit(&names->sources);
}

/* Cuts ":NUMBER" off the end. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !isdigit((unsigned char)colon[1]))
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

static const char *after_v8_tag(const char *name)
{
    static const char *const tags[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (text_starts_with(name, tags[i]))
            return name + strlen(tags[i]) + strspn(name + strlen(tags[i]), "~^+*'");
    return NULL;
}

/* V8 writes "JS:*name file:line:column", with a mark for each tier that has compiled the function. */
static void clean_v8_name(NamedFrame *frame, Interner *strings)
{
    const char *tagged = after_v8_tag(frame->raw_name);
    if (!tagged)
        return;
    char *name = xstrdup(tagged), *space = strstr(name, " /");
    if (space || (space = strrchr(name, ' '))) {
        *space = '\0';
        char *file = space + 1 + (text_starts_with(space + 1, "file://") ? strlen("file://") : 0);
        uint32_t column = cut_number(file), line = cut_number(file);
        frame->first_line = line ? line : column;
        frame->function_file = interner_add_string(strings, file);
    }
    if (!*name && frame->function_file) {
        free(name);
        name = xasprintf("<anonymous %s:%u>", text_base_name(frame->function_file), frame->first_line);
    }
    if (*name)
        frame->name = interner_add_string(strings, name);
    free(name);
}

NamedFrame jit_names_find(JitNames *names, const TraceFrame *origin, Interner *strings)
{
    NamedFrame frame = {.name = "[unknown code]", .language = LANGUAGE_JIT};
    Source *source = map_find_pointer(&names->sources, origin->jit_source);
    if (!source)
        return frame;
    if (clock_now() >= source->next_refresh) {
        perf_map_refresh(source->map);
        source->next_refresh = clock_now() + REFRESH_INTERVAL;
    }
    const char *name = perf_map_find(source->map, origin->address - (origin->is_return != 0));
    if (name) {
        frame.name = frame.raw_name =
            interner_bytes(strings, interner_add(strings, name, strnlen(name, MAX_NAME_LENGTH)));
        frame.has_symbol = true;
        clean_v8_name(&frame, strings);
    }
    return frame;
}
