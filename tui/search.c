#include "tui/search.h"

#include <string.h>

#include "base/alloc.h"

bool search_matches(const char *search, const char *text)
{
    return strcasestr(text, search) != NULL;
}

bool *search_items(const char *search, const Query *query)
{
    if (!*search)
        return NULL;
    bool *matches = xcalloc(query->items.count, sizeof *matches);
    for (size_t id = 0; id < query->items.count; id++)
        matches[id] = search_matches(search, query->items.items[id].label);
    return matches;
}

bool search_act(List *list, const char *search, Action action, TextOfRow *text_of, const void *context)
{
    if (action != ACTION_NEXT_MATCH && action != ACTION_PREVIOUS_MATCH)
        return false;
    size_t count = *search ? list->rows.count : 0;
    for (size_t i = 1; i <= count; i++) {
        size_t position = (list->cursor + (action == ACTION_NEXT_MATCH ? i : count - i)) % count;
        if (search_matches(search, text_of(context, list->rows.items[position].index))) {
            list_select(list, position);
            break;
        }
    }
    return true;
}
