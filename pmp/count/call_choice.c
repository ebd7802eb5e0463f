#include "count/call_choice.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/glob.h"
#include "base/text.h"

void call_choice_init(CallChoice *choice, const char *const *patterns, size_t count,
                      const DebugSearch *search)
{
    *choice = (CallChoice){.search = search};
    for (size_t i = 0; i < count; i++) {
        size_t length = strcspn(patterns[i], "@");
        const char *module = patterns[i] + length + (patterns[i][length] == '@');
        VECTOR_PUSH(&choice->patterns,
                    (CallPattern){.text = patterns[i],
                                  .function = length ? xstrndup(patterns[i], length) : xstrdup("*"),
                                  .module = *module ? module : NULL});
    }
}

void call_choice_deinit(CallChoice *choice)
{
    VECTOR_FOR_EACH (pattern, &choice->patterns) {
        free(pattern->function);
        free(pattern->resolver);
        for (size_t i = 0; i < NEAR_NAMES; i++)
            free(pattern->near[i]);
    }
    VECTOR_FOR_EACH (function, &choice->functions) {
        free(function->name);
        free(function->linker_name);
    }
    VECTOR_FREE(&choice->patterns);
    VECTOR_FREE(&choice->functions);
    map_deinit(&choice->ranges);
}

static bool covers(const CallPattern *pattern, const char *path)
{
    return !pattern->module || glob_matches_module(pattern->module, path);
}

bool call_choice_may_include(const CallChoice *choice, const char *path)
{
    VECTOR_FOR_EACH (pattern, &choice->patterns)
        if (path[0] == '/' && path[1] != '/' && covers(pattern, path))
            return true;
    return false;
}

bool call_choice_note_missed(CallChoice *choice, const char *path)
{
    if (!call_choice_may_include(choice, path))
        return false;
    VECTOR_FOR_EACH (pattern, &choice->patterns)
        pattern->module_missed |= covers(pattern, path);
    return true;
}

static void consider_as_near(CallPattern *pattern, const char *name)
{
    size_t wanted = strlen(pattern->function), length = strlen(name), limit = wanted / 3 + 1;
    size_t gap = length > wanted ? length - wanted : wanted - length, distance = SIZE_MAX;
    if (gap <= limit)
        distance = text_distance(pattern->function, name);
    if (distance > limit)
        distance = strcasestr(name, pattern->function) ? limit + gap : SIZE_MAX;
    size_t worst = 0;
    for (size_t i = 0; distance != SIZE_MAX && i < NEAR_NAMES; i++) {
        if (pattern->near[i] && !strcmp(pattern->near[i], name))
            return;
        if (pattern->near[worst] && (!pattern->near[i] || pattern->distance[i] > pattern->distance[worst]))
            worst = i;
    }
    if (distance == SIZE_MAX || (pattern->near[worst] && distance >= pattern->distance[worst]))
        return;
    free(pattern->near[worst]);
    pattern->near[worst] = xstrdup(name);
    pattern->distance[worst] = distance;
}

static bool matches(CallPattern *pattern, const ListedFunction *function)
{
    if (function->is_fragment)
        return false;
    bool named = glob_matches(pattern->function, function->name) ||
                 glob_matches(pattern->function, function->linker_name);
    if (named && function->is_resolver && !pattern->resolver)
        pattern->resolver = xstrdup(function->name);
    if (!named && !pattern->matched)
        consider_as_near(pattern, function->name);
    pattern->matched |= named && !function->is_resolver;
    return named && !function->is_resolver;
}

/* Of the names for one address, the public one has the fewest underscores in front, and is the shortest. */
static bool is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    return underscores != other_underscores ? underscores < other_underscores : strlen(name) < strlen(other);
}

static void add_function(CallChoice *choice, size_t first, const Module *module, const ListedFunction *listed)
{
    ChosenFunction *last =
        choice->functions.count > first ? &choice->functions.items[choice->functions.count - 1] : NULL;
    if (last && last->file_address == listed->file_address) {
        if (!is_plainer(listed->name, last->name))
            return;
        free(last->name);
        free(last->linker_name);
        choice->functions.count--;
    }
    VECTOR_PUSH(&choice->functions,
                (ChosenFunction){xstrdup(listed->name), xstrdup(listed->linker_name), module_path(module),
                                 listed->language, listed->file_address, listed->file_offset});
}

static void choose_from(CallChoice *choice, const Module *module)
{
    size_t first = choice->functions.count;
    FunctionList list = function_list_read(module, choice->search);
    bool *chosen = xcalloc(list.functions.count, sizeof *chosen);
    VECTOR_FOR_EACH (pattern, &choice->patterns) {
        if (!covers(pattern, module_path(module)))
            continue;
        pattern->module_seen = true;
        for (size_t i = 0; i < list.functions.count; i++)
            chosen[i] |= matches(pattern, &list.functions.items[i]);
    }
    for (size_t i = 0; i < list.functions.count; i++)
        if (chosen[i])
            add_function(choice, first, module, &list.functions.items[i]);
    free(chosen);
    function_list_deinit(&list);
}

ChosenRange call_choice_in(CallChoice *choice, Module *module)
{
    const uint64_t *known = map_find(&choice->ranges, (uintptr_t)module);
    if (known)
        return (ChosenRange){*known >> 32, (uint32_t)*known};
    ChosenRange range = {.first = choice->functions.count};
    if (call_choice_may_include(choice, module_path(module)))
        choose_from(choice, module);
    range.count = choice->functions.count - range.first;
    *map_insert(&choice->ranges, (uintptr_t)module) = (uint64_t)range.first << 32 | range.count;
    if (range.count)
        module_hold(module);
    return range;
}

void call_choice_forget_module(CallChoice *choice, const Module *module)
{
    map_remove(&choice->ranges, (uintptr_t)module);
}

static bool explain(const CallPattern *pattern, bool more_may_load, Error *error)
{
    if (pattern->module_missed && !(pattern->module && pattern->module_seen) && !pattern->resolver) {
        error_set(error, "--count=%s: %s unloaded before it could be probed", pattern->text,
                  pattern->module ? "that module was" : "no function matches, unless in a library that was");
        return error_advise(error, "As root, pmp holds a thread that loads a library until that is probed.");
    }
    if (!pattern->module_seen && pattern->module)
        return error_set(error, "--count=%s: no such module was loaded", pattern->text);
    if (pattern->resolver) {
        error_set(error, "--count=%s: %s has no code of its own: it picks a version for the CPU",
                  pattern->text, pattern->resolver);
        return error_advise(error, "With its library's debug symbols, count the versions: --count='__%s_*'",
                            pattern->resolver);
    }
    error_set(error, "--count=%s: no function matches", pattern->text);
    char names[512] = "";
    for (size_t i = 0, length = 0; i < NEAR_NAMES && pattern->near[i]; i++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%.150s",
                                   i ? ", " : "Near names: ", pattern->near[i]);
    return error_advise(
        error,
        "%s%sA function that is inlined everywhere, or whose symbol was stripped, cannot be counted.%s",
        names, names[0] ? "\n" : "",
        more_may_load && !pattern->module
            ? "\nTo wait for a library that is not loaded yet, name it: --count=NAME@LIBRARY"
            : "");
}

bool call_choice_check(const CallChoice *choice, bool more_may_load, Error *error)
{
    VECTOR_FOR_EACH (pattern, &choice->patterns)
        if (!pattern->matched && !(more_may_load && pattern->module && !pattern->module_seen))
            return explain(pattern, more_may_load, error);
    return true;
}
