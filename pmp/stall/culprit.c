#include "stall/culprit.h"

enum { NEARLY_ALL_PERCENT = 80, MOST_PERCENT = 50 };

static uint64_t doing_of(const SampleKey *key)
{
    return hash_number(key->object) + (uint64_t)(key->state * GIL_ROLE_COUNT + key->gil);
}

/* With `doing` only of that, and then a sample that knows its holder outranks the others. */
static const SampleKey *commonest(const History *history, const Profile *profile, const Stay *stay,
                                  NodeId path, const SampleKey *doing)
{
    Map counts = {0};
    const SampleKey *best = profile_sample(profile, history->steps.items[stay->first].run.sample, NULL);
    uint64_t most = 0;
    for (const Step *step = history->steps.items + stay->first; step < history->steps.items + stay->end;
         step++) {
        const SampleKey *key = profile_sample(profile, step->run.sample, NULL);
        if (step->node != path || (doing && doing_of(key) != doing_of(doing)))
            continue;
        uint64_t count = *map_insert(&counts, doing ? step->run.sample : doing_of(key)) += step->samples;
        count += doing && key->blame ? stay->samples : 0;
        best = count > most ? key : best;
        most = count > most ? count : most;
    }
    map_deinit(&counts);
    return best;
}

/* The deepest node on that path that has that much of the stay's samples. */
static NodeId common_node(const History *history, const CallPaths *paths, const Stay *stay, NodeId path,
                          unsigned percent)
{
    for (; path != stay->node; path = paths->nodes.items[path].parent) {
        uint64_t under = 0;
        for (const Step *step = history->steps.items + stay->first; step < history->steps.items + stay->end;
             step++)
            if (call_paths_ancestor(paths, step->node, paths->nodes.items[path].depth) == path)
                under += step->samples;
        if (100 * under >= percent * stay->samples)
            break;
    }
    return path;
}

/* A call that runs a loop of its own, to wait for something, says more than that loop does. */
static NodeId outside_nested_loop(CallPaths *paths, NodeId deepest)
{
    for (NodeId id = deepest; id != ROOT_NODE && !call_paths_get(paths, id)->leads_home;
         id = paths->nodes.items[id].parent)
        if (paths->nodes.items[id].is_loop && paths->nodes.items[id].is_under_loop &&
            !paths->nodes.items[paths->nodes.items[id].parent].is_loop)
            deepest = paths->nodes.items[id].parent;
    return deepest;
}

/* Best is the deepest function that is the program's and that ordinary turns do not use, as they do a helper.
 */
static NodeId telling_node(CallPaths *paths, const Map *ordinary, NodeId deepest, const Stay *stay)
{
    NodeId best = ROOT_NODE;
    int best_rank = -1;
    for (NodeId id = outside_nested_loop(paths, deepest); id != ROOT_NODE;
         id = paths->nodes.items[id].parent) {
        const Node *node = call_paths_get(paths, id);
        bool is_usual = map_find(ordinary, node->function) || node->brief_samples > stay->samples;
        int rank = node->leads_home ? 0 : 1 + 2 * node->is_own + !is_usual;
        if (node->function != NO_ID && rank > best_rank) {
            best = id;
            best_rank = rank;
        }
    }
    return best;
}

static FunctionId telling_function(const History *history, CallPaths *paths, const Stay *stay, NodeId path)
{
    Map ordinary = {0};
    VECTOR_FOR_EACH (node, &paths->nodes)
        if (node->search == paths->search && node->brief_samples && !node->leads_home &&
            call_paths_ancestor(paths, (NodeId)(node - paths->nodes.items), stay->depth) != stay->node)
            map_insert(&ordinary, node->function);
    NodeId best =
        telling_node(paths, &ordinary, common_node(history, paths, stay, path, NEARLY_ALL_PERCENT), stay);
    if (!paths->nodes.items[best].is_own) /* as when a loop runs two slow callbacks in a row */
        best = telling_node(paths, &ordinary, common_node(history, paths, stay, path, MOST_PERCENT), stay);
    map_deinit(&ordinary);
    return paths->nodes.items[best].function;
}

void culprit_find(const History *history, CallPaths *paths, const Stay *stay, Stall *stall)
{
    NodeId path = stay_hottest_path(history, stay, &(uint64_t){0});
    stall->key =
        *commonest(history, paths->profile, stay, path, commonest(history, paths->profile, stay, path, NULL));
    stall->function = telling_function(history, paths, stay, path);
}
