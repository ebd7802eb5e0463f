#include "query/items.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "query/wording.h"

static Key key_with_text(Key key, const char *text)
{
    return key_extend(key, hash_text(text));
}

/* Paths change from build to build, so a comparison goes by base names. */
static Key key_with_path(const Query *query, Key key, const char *path)
{
    return key_with_text(key, query->baseline ? text_base_name(path) : path);
}

static const char *keep_and_free(Query *query, char *text)
{
    const char *kept = arena_copy_text(&query->cache->texts, text);
    free(text);
    return kept;
}

ItemId query_find_item(const Query *query, Key key)
{
    const uint64_t *id = map_find(&query->cache->items_by_key, key);
    return id ? (ItemId)*id : NO_ID;
}

static ItemId add_item(Query *query, Item item, ItemId library)
{
    QueryCache *cache = query->cache;
    ItemId id = (ItemId)query->items.count;
    item.label_key = key_with_text(0, item.label);
    VECTOR_PUSH(&query->items, item);
    VECTOR_PUSH(&cache->label_keys, item.label_key);
    VECTOR_PUSH(&cache->facts, (ItemFacts){.library = library == NO_ID ? id : library});
    *map_insert(&cache->items_by_key, item.key) = id;
    return id;
}

/* An item that is not code. It is its own module. */
static ItemId plain_item(Query *query, Key key, const char *label, const char *module)
{
    ItemId id = query_find_item(query, key);
    if (id != NO_ID)
        return id;
    label = arena_copy_text(&query->cache->texts, label);
    Item item = {.label = label,
                 .function_label = label,
                 .name = label,
                 .module = "",
                 .module_label = "",
                 .function_file = "",
                 .short_file = "",
                 .file = "",
                 .language = LANGUAGE_MARKER,
                 .key = key,
                 .function_key = key,
                 .module_key = key};
    if (module)
        item.module = arena_copy_text(&query->cache->texts, module);
    return add_item(query, item, NO_ID);
}

ItemId items_for_marker(Query *query, const char *label)
{
    return plain_item(query, key_with_text('m', label), label, NULL);
}

static ItemId library_item(Query *query, const char *path, Language language)
{
    size_t known = query->items.count;
    ItemId id = plain_item(query, key_with_path(query, 'l', path),
                           *path ? text_base_name(path) : "[no module]", path);
    if (id >= known)
        query->items.items[id].language = language;
    return id;
}

static ItemId function_item(Query *query, const Side *side, const Function *function)
{
    const Profile *profile = side->profile;
    const char *short_file = namesakes_short_path(&side->namesakes, profile, function);
    bool raw = query->cache->selection.raw && function->raw_name;
    const char *name = profile_string(profile, raw ? function->raw_name : function->name);
    const char *module = profile_string(profile, function->module);
    const char *file = profile_string(profile, function->file);
    bool python = function->language == LANGUAGE_PYTHON;
    if (!*name)
        name = "[unknown]";
    if (function->language == LANGUAGE_MARKER)
        return items_for_marker(query, name);

    Key key = key_with_text(key_with_path(query, key_with_text(python, name), module),
                            query->baseline ? short_file : file);
    if (python && !query->baseline) /* one file can have many a <lambda> or __init__ */
        key = key_extend(key, function->first_line);
    ItemId id = query_find_item(query, key);
    if (id != NO_ID)
        return id;

    ItemId library = library_item(query, python && !*module ? file : module, function->language);
    const Item *home = &query->items.items[library];
    Item item = {.name = arena_copy_text(&query->cache->texts, name),
                 .module = *module ? home->module : "",
                 .module_label = *home->module ? home->label : "",
                 .function_file = arena_copy_text(&query->cache->texts, file),
                 .first_line = function->first_line,
                 .language = function->language,
                 .key = key,
                 .function_key = key,
                 .module_key = home->key};
    item.file = item.function_file;
    item.short_file = item.function_file + (short_file - file);
    item.label = python && *file ? keep_and_free(query, xasprintf("%s (%s)", name, short_file)) : item.name;
    item.function_label = item.label;
    return add_item(query, item, library);
}

ItemId items_for_function(Query *query, Side *side, FunctionId id)
{
    ItemId *cached = &side->function_items.items[id];
    if (*cached != NO_ID)
        return *cached;
    const Function *function = profile_function(side->profile, id);
    *cached = function_item(query, side, function);
    /* Where several functions are one item, it must not matter which came first. */
    Item *item = &query->items.items[*cached];
    if (function->first_line && (!item->first_line || function->first_line < item->first_line))
        item->first_line = function->first_line;
    return *cached;
}

ItemId items_for_frame(Query *query, Side *side, const Frame *frame)
{
    ItemId function = items_for_function(query, side, frame->function);
    if (!query->cache->selection.lines || !frame->line)
        return function;
    Item item = query->items.items[function];
    const char *file = frame->file ? profile_string(side->profile, frame->file) : item.function_file;
    item.key = key_extend(key_with_path(query, item.key, file), frame->line);
    ItemId id = query_find_item(query, item.key);
    if (id != NO_ID)
        return id;
    item.line = frame->line;
    const char *shown = item.short_file;
    if (strcmp(file, item.file) != 0) {
        item.file = arena_copy_text(&query->cache->texts, file);
        shown = text_base_name(item.file);
    }
    item.label = keep_and_free(query, xasprintf("%s (%s:%u)", item.name, *shown ? shown : "?", item.line));
    return add_item(query, item, query->cache->facts.items[function].library);
}

static ItemId root_item(Query *query, Split split, const char *label)
{
    return plain_item(query, key_with_text('r' + split, label), label, NULL);
}

ItemId items_for_process(Query *query, Side *side, ThreadId thread)
{
    ItemId *cached = &side->threads.items[thread].process;
    if (*cached != NO_ID)
        return *cached;
    const Profile *profile = side->profile;
    const Process *process = &profile->processes.items[profile->threads.items[thread].process];
    const char *name = process->name ? profile_string(profile, process->name) : "[unknown process]";
    char *label = process->pid && !query->baseline ? xasprintf("%s (%d)", name, process->pid) : xstrdup(name);
    *cached = root_item(query, BY_PROCESS, label);
    free(label);
    return *cached;
}

static ItemId thread_root(Query *query, const Profile *profile, ThreadId id)
{
    const Thread *thread = &profile->threads.items[id];
    if (thread->name || !thread->tid)
        return root_item(query, BY_THREAD,
                         thread->name ? profile_string(profile, thread->name)
                                      : query_words(query, "[unknown thread]"));
    char *label = xasprintf("[%s %d]", track_noun(thread->is_task), thread->tid);
    ItemId item = root_item(query, BY_THREAD, label);
    free(label);
    return item;
}

static ItemId wait_root(Query *query, const Profile *profile, const SampleKey *key)
{
    static const char *const states[STATE_COUNT] = {"running", "waiting", "disk", "unknown state"};
    const char *wait = key->wait ? profile_string(profile, key->wait) : states[key->state];
    char *label = xasprintf("[%s]", key->gil == GIL_WAITING ? "GIL" : wait);
    ItemId item = root_item(query, BY_WAIT, label);
    free(label);
    return item;
}

/* A wait on no one thing goes by its call. */
static ItemId object_root(Query *query, const Profile *profile, const SampleKey *key)
{
    if (!key->object)
        return wait_root(query, profile, key);
    char *label = xasprintf("[%s]", profile_string(profile, key->object));
    ItemId item = root_item(query, BY_OBJECT, label);
    free(label);
    return item;
}

static ItemId group_item(Query *query, const ItemId *roots, size_t count)
{
    ItemId group = roots[count - 1];
    for (size_t i = count - 1; i-- > 0;) {
        const Item *outer = &query->items.items[group], *inner = &query->items.items[roots[i]];
        char *label = xasprintf("%s / %s", outer->label, inner->label);
        group = plain_item(query, key_extend(outer->key, inner->key), label, NULL);
        free(label);
    }
    ItemFacts *facts = &query->cache->facts.items[group];
    facts->root_count = (uint8_t)count;
    memcpy(facts->roots, roots, count * sizeof *roots);
    return group;
}

ItemId items_for_group(Query *query, Side *side, const SampleKey *key)
{
    unsigned splits = query->cache->selection.splits;
    if (!splits)
        return NO_ID;
    uint64_t situation = key->thread;
    if (splits & (BY_WAIT | BY_OBJECT))
        situation = hash_number((uint64_t)key->wait << 32 | key->thread) * 16 + key->state * 4U + key->gil;
    if (splits & BY_OBJECT)
        situation = key_extend(situation, key->object);
    uint64_t *known = map_insert(&side->groups, situation);
    if (!*known) {
        ItemId roots[MOST_ROOTS];
        size_t count = 0;
        if (splits & BY_OBJECT && (key->object || !(splits & BY_WAIT)))
            roots[count++] = object_root(query, side->profile, key);
        if (splits & BY_WAIT)
            roots[count++] = wait_root(query, side->profile, key);
        if (splits & BY_THREAD)
            roots[count++] = thread_root(query, side->profile, key->thread);
        if (splits & BY_PROCESS)
            roots[count++] = items_for_process(query, side, key->thread);
        *known = count ? group_item(query, roots, count) + UINT64_C(1) : 0;
    }
    return (ItemId)(*known - 1);
}

void items_forget(Query *query)
{
    QueryCache *cache = query->cache;
    VECTOR_FREE(&query->items);
    VECTOR_FREE(&cache->label_keys);
    VECTOR_FREE(&cache->facts);
    map_deinit(&cache->items_by_key);
    arena_deinit(&cache->texts);
}

bool *items_inside(const Query *query, Key key)
{
    bool *inside = xcalloc(query->items.count, sizeof *inside);
    for (size_t id = 0; id < query->items.count; id++)
        inside[id] = item_is_in(&query->items.items[id], key);
    return inside;
}
