#include "stall/stays.h"

#include <math.h>

#include "query/order.h"

/* How likely it may be that many short calls gave the same samples as one long one. It is so low because a
 * busy thread has millions of stays a day. */
#define CHANCE_BY_SHARE 1e-8
#define LEAST_SHARE 0.02
#define SHARE_OF_A_NEW_PLACE 0.1 /* in a burst, where no other work has been seen */

/* How unlikely it may be that the samples next to a stall are of other calls. */
#define CHANCE_OF_A_LEAD_IN 1e-2
#define CHANCE_OF_A_VARIED_LEAD_IN 1e-6

enum {
    SHORTEST_FLANK = 40,
    FEWEST_FOR_A_SHARE = 10,
    FEWEST_AMONG_UNKNOWN = 20,
    LONE_MARGIN = 3, /* samples elsewhere, on each side */
};

static uint64_t samples_before(const History *history, size_t step)
{
    return step < history->steps.count ? history->steps.items[step].before : history->samples;
}

static void end_stays(Search *search, size_t kept, size_t step)
{
    while (search->open.count > kept) {
        Stay stay = search->open.items[--search->open.count];
        Node *node = call_paths_get(search->paths, stay.node);
        stay.end = step;
        stay.samples = samples_before(search->history, step) - samples_before(search->history, stay.first);
        node->samples += stay.samples;
        if (stay.depth == 0)
            VECTOR_PUSH(&search->absences, stay);
        if (stay.samples < search->rules.shortest)
            node->brief_samples += stay.samples;
        else if (!node->is_vague &&
                 (search->history->home.signs ? stay.depth && !node->leads_home : node->is_under_loop))
            VECTOR_PUSH(&search->long_ones, stay);
    }
}

/* `open` has a stay for each depth of the last step's path, from the root's, which is the absence itself. */
static void take_step(Search *search, size_t index)
{
    const Step *step = &search->steps[index];
    const Node *nodes = search->paths->nodes.items;
    if (step->is_home || step->follows_pause)
        end_stays(search, 0, index);
    if (step->is_home)
        return;
    if (!search->open.count)
        VECTOR_PUSH(&search->open, (Stay){ROOT_NODE, .first = index});
    NodeId shared = step->node;
    while (nodes[shared].depth >= search->open.count ||
           search->open.items[nodes[shared].depth].node != shared)
        shared = nodes[shared].parent;
    end_stays(search, nodes[shared].depth + 1, index);
    search->open.count = nodes[step->node].depth + 1;
    VECTOR_RESERVE(&search->open, search->open.count);
    for (NodeId id = step->node; id != shared; id = nodes[id].parent)
        search->open.items[nodes[id].depth] = (Stay){id, nodes[id].depth, .first = index};
}

static bool is_under(const Search *search, const Step *step, const Stay *stay)
{
    return call_paths_ancestor(search->paths, step->node, stay->depth) == stay->node;
}

/* Of that many samples just before the stay, or just after it: how many are under its node, and of how many.
 * Lone stays under it are passed over, or stalls in one function would make each other look usual. */
static uint64_t count_flank(const Search *search, const Stay *stay, bool is_after, uint64_t wanted,
                            uint64_t *all)
{
    uint64_t under = 0;
    size_t count = is_after ? search->history->steps.count - stay->end : stay->first;
    *all = 0;
    for (size_t i = 0; i < count && *all < wanted; i++) {
        const Step *step = &search->steps[is_after ? stay->end + i : stay->first - 1 - i];
        uint64_t samples = step->samples < wanted - *all ? step->samples : wanted - *all;
        bool is_alike = is_under(search, step, stay);
        samples = is_alike && step->lone_depth >= stay->depth ? 0 : samples;
        *all += samples;
        under += is_alike ? samples : 0;
    }
    return under;
}

static double flank_share(const Search *search, const Stay *stay, bool is_after)
{
    uint64_t all = 0, wanted = 2 * stay->samples > SHORTEST_FLANK ? 2 * stay->samples : SHORTEST_FLANK;
    uint64_t under = count_flank(search, stay, is_after, wanted, &all);
    return (double)under / fmax((double)all, FEWEST_FOR_A_SHARE);
}

/* Many short calls in a row would seldom be followed by none at all. */
static void mark_lone_stays(Search *search)
{
    uint64_t all = 0;
    VECTOR_FOR_EACH (stay, &search->long_ones)
        stay->is_lone = !count_flank(search, stay, false, LONE_MARGIN, &all) &&
                        !count_flank(search, stay, true, LONE_MARGIN, &all);
    VECTOR_FOR_EACH (stay, &search->long_ones) {
        call_paths_get(search->paths, stay->node)->lone_samples += stay->is_lone ? stay->samples : 0;
        for (Step *step = search->steps + stay->first; stay->is_lone && step < search->steps + stay->end;
             step++)
            step->lone_depth = stay->depth > step->lone_depth ? stay->depth : step->lone_depth;
    }
}

static double usual_share(const Search *search, const Stay *stay)
{
    const Node *node = call_paths_get(search->paths, stay->node);
    uint64_t set_aside = node->lone_samples + (stay->is_lone ? 0 : stay->samples);
    return (double)(node->samples - set_aside) /
           fmax((double)(search->history->samples - set_aside), FEWEST_FOR_A_SHARE);
}

static double chance_of(const Stay *stay, double share)
{
    return pow(fmax(share, LEAST_SHARE), (double)stay->samples - 1);
}

NodeId stay_hottest_path(const History *history, const Stay *stay, uint64_t *most)
{
    Map counts = {0};
    NodeId hottest = stay->node;
    *most = 0;
    for (const Step *step = history->steps.items + stay->first; step < history->steps.items + stay->end;
         step++) {
        uint64_t count = *map_insert(&counts, step->node) += step->samples;
        hottest = count > *most ? step->node : hottest;
        *most = count > *most ? count : *most;
    }
    map_deinit(&counts);
    return hottest;
}

static bool is_in_own_function(const Search *search, NodeId id)
{
    for (; id != ROOT_NODE && !call_paths_get(search->paths, id)->leads_home;
         id = search->paths->nodes.items[id].parent)
        if (search->paths->nodes.items[id].is_own &&
            (search->history->home.signs || search->paths->nodes.items[id].is_under_loop))
            return true;
    return false;
}

/* A burst of load also keeps a loop from its wait, but in its usual places, and in many of them. With little
 * other work to go by, a library's function may well be the one that calls every handler. */
static bool could_be_burst(const Search *search, const Stay *stay)
{
    const Node *node = call_paths_get(search->paths, stay->node);
    double elsewhere = (double)(search->history->samples - search->history->home_samples - node->samples);
    double usual = (double)(node->samples - node->lone_samples - (stay->is_lone ? 0 : stay->samples));
    bool is_own = is_in_own_function(search, stay->node);
    if (chance_of(stay, (usual + SHARE_OF_A_NEW_PLACE) / (usual + elsewhere + 1)) < CHANCE_BY_SHARE &&
        (is_own || elsewhere >= (double)(node->samples - stay->samples) + FEWEST_FOR_A_SHARE))
        return false;
    uint64_t most = 0;
    NodeId hottest = stay_hottest_path(search->history, stay, &most);
    if (is_own)
        return 2 * most < stay->samples;
    return 10 * most < 9 * stay->samples || search->paths->nodes.items[hottest].is_vague;
}

static bool stands_out(const Search *search, const Stay *stay)
{
    return chance_of(stay, flank_share(search, stay, false)) < CHANCE_BY_SHARE &&
           chance_of(stay, flank_share(search, stay, true)) < CHANCE_BY_SHARE;
}

/* Where many frames are unknown, the shares around it are poorly known too. */
static bool has_enough_evidence(const Search *search, const Stay *stay)
{
    uint64_t all = 0;
    for (const Step *step = search->steps + stay->first; step < search->steps + stay->end; step++)
        all += step->run.count;
    return stay->samples >= FEWEST_AMONG_UNKNOWN || 4 * stay->samples >= 3 * all;
}

static bool is_one_call(const Search *search, const Stay *stay)
{
    return has_enough_evidence(search, stay) &&
           chance_of(stay, usual_share(search, stay)) < CHANCE_BY_SHARE && stands_out(search, stay) &&
           !could_be_burst(search, stay);
}

static int compare_stays(const void *left_stay, const void *right_stay)
{
    const Stay *left = left_stay, *right = right_stay;
    return left->first != right->first ? ORDER_OF(left->first, right->first)
                                       : ORDER_OF(left->depth, right->depth);
}

/* Whether the rest of the outer stay could be other calls, which happened to come just before or after. */
static bool is_core_of(const Search *search, const Stay *inner, const Stay *outer)
{
    uint64_t rest = outer->samples - inner->samples;
    if (!rest)
        return true;
    double share = fmax((double)call_paths_get(search->paths, outer->node)->brief_samples /
                            (double)search->history->samples,
                        fmin(flank_share(search, outer, false), flank_share(search, outer, true)));
    bool is_varied = 2 * (inner->first - outer->first + outer->end - inner->end) > rest;
    return 2 * rest < outer->samples &&
           pow(share, (double)rest) >= (is_varied ? CHANCE_OF_A_VARIED_LEAD_IN : CHANCE_OF_A_LEAD_IN);
}

Stays search_choose_calls(Search *search)
{
    Stays calls = {0};
    if (search->long_ones.count)
        qsort(search->long_ones.items, search->long_ones.count, sizeof(Stay), compare_stays);
    VECTOR_FOR_EACH (stay, &search->long_ones) {
        Stay *last = calls.count ? &calls.items[calls.count - 1] : NULL;
        if (last && stay->first < last->end)
            *last = is_core_of(search, stay, last) ? *stay : *last;
        else if (is_one_call(search, stay))
            VECTOR_PUSH(&calls, *stay);
    }
    return calls;
}

Search search_begin(History *history, CallPaths *paths, StayRules rules)
{
    Search search = {history, history->steps.items, paths, .rules = rules};
    for (size_t i = 0; i < history->steps.count; i++)
        take_step(&search, i);
    end_stays(&search, 0, history->steps.count);
    VECTOR_FREE(&search.open);
    mark_lone_stays(&search);
    return search;
}

void search_deinit(Search *search)
{
    VECTOR_FREE(&search->long_ones);
    VECTOR_FREE(&search->absences);
}

bool stays_have_suspect(History *history, CallPaths *paths, StayRules rules, uint64_t tick)
{
    Search search = search_begin(history, paths, rules);
    bool has_suspect = false;
    VECTOR_FOR_EACH (stay, &search.long_ones)
        has_suspect =
            has_suspect || (run_end(search.steps[stay->end - 1].run) > tick && stands_out(&search, stay));
    search_deinit(&search);
    return has_suspect;
}
