#include "tui/waiter.h"

#include "base/hash.h"

static Key key_of_frames(const Query *query, const ItemId *items, size_t depth)
{
    Key key = 0;
    for (size_t i = 0; i < depth; i++)
        key = hash_number(key + query->items.items[items[i]].label_key);
    return key;
}

static Key key_of_group(const Query *query, const Path *path)
{
    return path->group == NO_ID ? 0 : query->items.items[path->group].label_key;
}

Waiter waiter_of(const Query *query, const Path *path, size_t depth)
{
    return (Waiter){path->label_key, key_of_frames(query, path->items, path->own_depth),
                    key_of_group(query, path), path->own_depth, path->own_depth == depth};
}

static bool is_link(const Item *item)
{
    return item->language == LANGUAGE_MARKER &&
           (!strcmp(item->label, "[blocked by]") || !strcmp(item->label, "[woken by]"));
}

size_t waiter_start(const Query *query, const Path *path)
{
    size_t start = path->own_depth;
    while (start && !is_link(&query->items.items[path->items[start - 1]]))
        start--;
    return start;
}

bool waiter_is_in(const Waiter *waiter, const Query *query, const Path *path)
{
    size_t start = waiter_start(query, path), depth = path->own_depth - start;
    return (waiter->is_cut ? depth >= waiter->depth : depth == waiter->depth) &&
           key_of_group(query, path) == waiter->group &&
           key_of_frames(query, path->items + start, waiter->depth) == waiter->frames;
}
