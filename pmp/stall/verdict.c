#include "stall/verdict.h"

enum {
    FEWEST_HEALTHY = 20, /* samples outside stalls */
    ALIKE_ONE_IN = 6,    /* a turn of at least this part of a stall's length is like it */
    UNUSUAL_ONE_IN = 4,  /* of turns */
    TURNS_TAKEN_ON_TRUST = 8,
    SHORTEST_TURN = 3, /* samples; fewer in a row are often chance */
    SHORTEST_REST = 3, /* samples */
};

static bool has_home_in(const Search *search, size_t first, size_t end)
{
    while (first < end && !search->steps[first].is_home)
        first++;
    return first < end;
}

static uint32_t depth_shared_with_home(const Search *search, NodeId id)
{
    while (id != ROOT_NODE && !call_paths_get(search->paths, id)->leads_home)
        id = search->paths->nodes.items[id].parent;
    return search->paths->nodes.items[id].depth;
}

/* For a stay after which it was not seen at home: it may have left its loop for good. The loop is the
 * function that its turns have in common with its wait. */
static bool is_inside_loop(const Search *search, const Stay *stay)
{
    if (search->history->is_in_known_loop)
        return search->paths->nodes.items[stay->node].is_under_loop;
    uint32_t loop_depth = UINT32_MAX, in_turn = UINT32_MAX;
    bool has_been_home = false;
    for (const Step *step = search->steps; step < search->steps + stay->first; step++) {
        uint32_t depth = step->is_home ? 0 : depth_shared_with_home(search, step->node);
        has_been_home |= step->is_home;
        in_turn = has_been_home && depth && depth < in_turn ? depth : in_turn;
        loop_depth = step->is_home ? in_turn : loop_depth;
    }
    if (loop_depth == UINT32_MAX)
        loop_depth = (search->paths->nodes.items[search->history->home.node].depth + 1) / 2;
    return depth_shared_with_home(search, stay->node) >= loop_depth;
}

/* Only then is an absence likely to be one turn. A loop under load seems to be away for many at a time. */
static bool is_next_to_rest(const Search *search, const Stay *absence)
{
    return (absence->first && search->steps[absence->first - 1].run.count >= SHORTEST_REST) ||
           (absence->end < search->history->steps.count &&
            search->steps[absence->end].run.count >= SHORTEST_REST);
}

/* Whether most of the thread's turns are far shorter. One in a poll is trusted to be an event loop's. */
static bool is_unusual(const Search *search, const Stays *calls, const Stay *stay, bool came_back)
{
    const History *history = search->history;
    double turns = (double)search->absences.count + search->rules.wakeups * (double)history->samples;
    if (history->home.signs & (came_back ? SIGN_POLL : SIGN_EPOLL))
        turns += TURNS_TAKEN_ON_TRUST + (double)history->home_samples / search->rules.frequency;
    uint64_t least =
        stay->samples / ALIKE_ONE_IN > SHORTEST_TURN ? stay->samples / ALIKE_ONE_IN : SHORTEST_TURN;
    size_t long_calls = 0, long_turns = 0;
    VECTOR_FOR_EACH (call, calls)
        long_calls += call->samples >= least;
    VECTOR_FOR_EACH (absence, &search->absences)
        long_turns += absence->samples >= least && is_next_to_rest(search, absence);
    return (double)(long_calls > long_turns ? long_calls : long_turns) * UNUSUAL_ONE_IN <= turns;
}

/* The longest is left out, so that a hang counts however long it lasts. */
static bool is_mostly_responsive(const History *history, const Stays *calls)
{
    uint64_t all = 0, longest = 0;
    VECTOR_FOR_EACH (call, calls) {
        all += call->samples;
        longest = call->samples > longest ? call->samples : longest;
    }
    return history->samples - all >= FEWEST_HEALTHY && history->samples - all > all - longest;
}

/* A stage of a pipeline goes to and fro between its pipes and its workers, and waits long for either as a
 * matter of course. Unless it polls, it also works on once its input ends. */
static bool is_usual_in_a_pipeline(const Search *search, const Stay *stay, bool came_back)
{
    const Profile *profile = search->paths->profile;
    const History *history = search->history;
    const Thread *thread =
        &profile->threads.items[profile_sample(profile, search->steps->run.sample, NULL)->thread];
    bool drives_workers = history->home_kind == OBJECT_CONDITION &&
                          thread->tid == profile->processes.items[thread->process].pid;
    uint64_t waiting = 0;
    for (const Step *step = search->steps + stay->first; step < search->steps + stay->end; step++) {
        const SampleKey *key = profile_sample(profile, step->run.sample, NULL);
        bool has_other_cause = key->object_kind && key->object_kind != OBJECT_PIPE &&
                               key->object_kind != OBJECT_CONDITION && key->object_kind != OBJECT_EVENTS;
        waiting += key->state != STATE_WAITING || key->gil || has_other_cause ? 0 : step->samples;
    }
    if (2 * waiting > stay->samples)
        return history->home_kind == OBJECT_PIPE || drives_workers;
    return history->home_kind == OBJECT_PIPE && !came_back && !(history->home.signs & SIGN_POLL);
}

static bool is_stall(const Search *search, const Stays *calls, const Stay *stay)
{
    const History *history = search->history;
    bool came_back = has_home_in(search, stay->end, history->steps.count);
    if (!stay->first || (!came_back && !is_inside_loop(search, stay)))
        return false;
    if (history->is_in_known_loop && search->paths->nodes.items[stay->node].is_under_loop)
        return true;
    return has_home_in(search, 0, stay->first) && !is_usual_in_a_pipeline(search, stay, came_back) &&
           is_unusual(search, calls, stay, came_back);
}

Stays verdict_find_stalls(History *history, CallPaths *paths, StayRules rules)
{
    Search search = search_begin(history, paths, rules);
    Stays calls = search_choose_calls(&search), stalls = {0};
    bool is_responsive = is_mostly_responsive(history, &calls);
    VECTOR_FOR_EACH (call, &calls)
        if (is_responsive && is_stall(&search, &calls, call))
            VECTOR_PUSH(&stalls, *call);
    VECTOR_FREE(&calls);
    search_deinit(&search);
    return stalls;
}
