#include "query/wording.h"

#include "base/alloc.h"
#include "query/cache.h"

bool query_is_of_tasks(const Query *query)
{
    return query->cache->selection.tasks;
}

const char *query_words(const Query *query, const char *on_threads)
{
    const char *found = query_is_of_tasks(query) ? strstr(on_threads, "hread") : NULL;
    if (!found)
        return on_threads;
    char *text = xstrdup(on_threads);
    while ((found = strstr(text, "hread"))) {
        char *changed = xasprintf("%.*sask%s", (int)(found - text), text, found + strlen("hread"));
        free(text);
        text = changed;
    }
    const char *kept = interner_add_string(&query->cache->wordings, text);
    free(text);
    return kept;
}
