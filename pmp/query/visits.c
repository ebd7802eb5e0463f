#include "query/visits.h"

#include "base/alloc.h"

/* A counting sort. Each item's run is filled from its end, which leaves `starts` at its start. */
Visits visits_index(const Query *query, const bool *wanted)
{
    size_t *starts = xcalloc(query->items.count + 1, sizeof *starts);
    VECTOR_FOR_EACH (path, &query->paths)
        for (uint32_t i = 0; i < path->depth; i++)
            starts[path->items[i]] += !wanted || wanted[path->items[i]];
    for (size_t id = 0; id < query->items.count; id++)
        starts[id + 1] += starts[id];
    Visit *all = xreallocarray(NULL, starts[query->items.count], sizeof *all);
    for (uint32_t index = (uint32_t)query->paths.count; index--;) {
        const Path *path = &query->paths.items[index];
        for (uint32_t i = 0; i < path->depth; i++)
            if (!wanted || wanted[path->items[i]])
                all[--starts[path->items[i]]] = (Visit){index, i};
    }
    return (Visits){all, starts};
}

void visits_deinit(Visits *visits)
{
    free(visits->all);
    free(visits->starts);
}
