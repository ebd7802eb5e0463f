/* What the search matches: text anywhere in a name, in either case. */
#pragma once

#include "query/query.h"
#include "tui/list.h"

/* An empty search matches everything. */
bool search_matches(const char *search, const char *text);

/* By ItemId, whether the label matches; for the caller to free. NULL for an empty search. */
bool *search_items(const char *search, const Query *query);

typedef const char *TextOfRow(const void *context, size_t index);

/* For a list that keeps the rows that do not match. Returns whether `action` goes to a match. */
bool search_act(List *list, const char *search, Action action, TextOfRow *text_of, const void *context);

/* Whether any of the items is among the `matches`, which may be NULL. */
static inline bool search_matches_stack(const bool *matches, const ItemId *items, size_t depth)
{
    for (size_t i = 0; matches && i < depth; i++)
        if (matches[items[i]])
            return true;
    return !matches;
}
