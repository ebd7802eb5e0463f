#include "stall/history.h"

enum {
    LONGEST_HOLE = 2,   /* ticks without a sample */
    LONGEST_VAGUE = 10, /* samples in a row with unknown frames that are always bridged */
    RARE_ONE_IN = 4,
};

/* A place in which the thread waits for work or sleeps. */
typedef struct {
    SampleFacts facts;
    ObjectKind kind;
    uint32_t depth;
    uint64_t visits;
} Haunt;

typedef VECTOR(Haunt) Haunts;

bool history_is_at(CallPaths *paths, SampleId id, uint64_t place)
{
    SampleFacts facts = call_paths_facts(paths, id);
    return facts.place == place && (facts.signs & (SIGN_IDLE | SIGN_TIMER) ||
                                    profile_sample(paths->profile, id, NULL)->state == STATE_RUNNING);
}

static void note_haunt(CallPaths *paths, Haunts *haunts, Map *places, Run run, bool has_arrived)
{
    uint64_t *index = map_insert(places, call_paths_facts(paths, run.sample).place);
    if (!*index || *index > haunts->count) {
        NodeId node = call_paths_node(paths, run.sample);
        VECTOR_PUSH(haunts, (Haunt){call_paths_facts(paths, run.sample),
                                    profile_sample(paths->profile, run.sample, NULL)->object_kind,
                                    .depth = paths->nodes.items[node].depth});
        *index = haunts->count;
    }
    haunts->items[*index - 1].visits += has_arrived;
}

static Haunts read_steps(History *history, CallPaths *paths, ThreadId thread, uint64_t from_tick)
{
    Haunts haunts = {0};
    Map places = {0};
    uint64_t in_loop = 0, last_place = 0;
    RunCursor cursor = timeline_runs(&paths->profile->timeline, thread, (TickSpan){from_tick, UINT64_MAX});
    for (Run run, last = {0}; run_cursor_next(&cursor, &run); last = run) {
        SampleFacts facts = call_paths_facts(paths, run.sample);
        bool has_hole = !history->steps.count || run.tick > run_end(last) + LONGEST_HOLE;
        uint64_t gap = clock_gap_after(cursor.clock, last.tick);
        VECTOR_PUSH(
            &history->steps,
            (Step){run, run.count, .follows_gap = has_hole || gap <= run.tick,
                   .follows_pause = has_hole || (gap <= run.tick && clock_gap_is_pause(cursor.clock, gap))});
        history->samples += run.count;
        in_loop += facts.signs & SIGN_IN_LOOP ? run.count : 0;
        if (facts.signs & (SIGN_IDLE | SIGN_TIMER))
            note_haunt(paths, &haunts, &places, run, facts.place != last_place);
        last_place = facts.place;
    }
    history->is_in_known_loop = 2 * in_loop > history->samples;
    map_deinit(&places);
    return haunts;
}

/* A wait for work outranks a sleep. A loop's own wait is less deep than any that its callbacks make. */
static bool is_likelier_home(const History *history, const Haunt *haunt, const Haunt *other)
{
    unsigned wanted = history->is_in_known_loop ? SIGN_IDLE | SIGN_POLL | SIGN_IN_LOOP : SIGN_IDLE;
    int lead =
        __builtin_popcount(haunt->facts.signs & wanted) - __builtin_popcount(other->facts.signs & wanted);
    if (lead)
        return lead > 0;
    if (history->is_in_known_loop && haunt->depth != other->depth)
        return haunt->depth < other->depth;
    return haunt->visits > other->visits;
}

/* A thread can wait for work in several places. But a blocking call in a handler can look like such a wait.
 */
static bool is_second_home(const History *history, const Haunt *haunt, const Haunt *home, double wakeups)
{
    if (history->is_in_known_loop)
        return haunt->facts.signs & SIGN_POLL && haunt->depth <= home->depth;
    if (haunt->kind == OBJECT_CLIENT)
        return true;
    if (!(haunt->facts.signs & SIGN_IDLE))
        return false;
    bool is_common =
        (double)haunt->visits * RARE_ONE_IN >= (double)home->visits + wakeups * (double)history->samples;
    if (home->facts.signs & SIGN_POLL)
        return haunt->kind != OBJECT_TIME && (is_common || haunt->depth <= home->depth);
    return is_common || haunt->kind == OBJECT_CONDITION || haunt->kind == OBJECT_EVENTS;
}

static void mark_way_home(CallPaths *paths, NodeId leaf)
{
    for (NodeId id = paths->nodes.items[leaf].parent; id != ROOT_NODE; id = paths->nodes.items[id].parent)
        call_paths_get(paths, id)->leads_home = true;
}

/* A thread that waits for its children or threads drives a batch job, and serves nobody. */
static bool may_be_home(const History *history, const Haunt *haunt)
{
    return haunt->kind != OBJECT_CHILDREN && haunt->kind != OBJECT_THREAD &&
           (!history->is_in_known_loop || haunt->facts.signs & SIGN_IDLE);
}

/* A set of places. */
static Map choose_homes(History *history, CallPaths *paths, const Haunts *haunts, double wakeups)
{
    const Haunt *home = NULL;
    VECTOR_FOR_EACH (haunt, haunts)
        if (may_be_home(history, haunt) && (!home || is_likelier_home(history, haunt, home)))
            home = haunt;
    Map homes = {0};
    VECTOR_FOR_EACH (haunt, haunts)
        if (home && (haunt == home || is_second_home(history, haunt, home, wakeups))) {
            map_insert(&homes, haunt->facts.place);
            mark_way_home(paths, haunt->facts.node);
        }
    history->home_kind = home ? home->kind : OBJECT_NONE;
    history->home = home ? home->facts : (SampleFacts){0};
    return homes;
}

static NodeId common_ancestor(const CallPaths *paths, NodeId left, NodeId right)
{
    const Node *nodes = paths->nodes.items;
    while (left != right) {
        if (nodes[left].depth > nodes[right].depth)
            left = nodes[left].parent;
        else
            right = nodes[right].parent;
    }
    return left;
}

/* Samples with unknown frames do not divide a stay, but are no evidence for it: they count as none. Many in a
 * row speak for themselves, if they show a call at all. */
static void bridge_vague_steps(History *history, CallPaths *paths)
{
    Step *steps = history->steps.items;
    for (size_t first = 1, end = 1; first < history->steps.count; first = end + 1) {
        uint64_t samples = 0;
        for (end = first; end < history->steps.count && !steps[end].is_home &&
                          call_paths_facts(paths, steps[end].run.sample).signs & SIGN_VAGUE;
             end++)
            samples += steps[end].run.count;
        if (!samples)
            continue;
        NodeId around = end < history->steps.count
                            ? common_ancestor(paths, steps[first - 1].node, steps[end].node)
                            : ROOT_NODE;
        for (size_t i = first; i < end; i++) {
            NodeId known = paths->nodes.items[steps[i].node].parent;
            if (samples > LONGEST_VAGUE && known != ROOT_NODE && !call_paths_get(paths, known)->leads_home)
                continue;
            steps[i].node = around;
            steps[i].samples = 0;
        }
    }
}

bool history_read(History *history, CallPaths *paths, ThreadId thread, uint64_t from_tick, double wakeups)
{
    history->steps.count = history->samples = history->home_samples = 0;
    call_paths_begin_search(paths);
    Haunts haunts = read_steps(history, paths, thread, from_tick);
    Map homes = choose_homes(history, paths, &haunts, wakeups);
    bool has_loop = homes.count || history->is_in_known_loop;
    history->steps.count = has_loop ? history->steps.count : 0;
    VECTOR_FOR_EACH (step, &history->steps) {
        uint64_t place = call_paths_facts(paths, step->run.sample).place;
        step->is_home = map_find(&homes, place) && history_is_at(paths, step->run.sample, place);
        step->node = step->is_home ? ROOT_NODE : call_paths_node(paths, step->run.sample);
    }
    bridge_vague_steps(history, paths);
    history->samples = 0;
    VECTOR_FOR_EACH (step, &history->steps) {
        step->before = history->samples;
        history->samples += step->samples;
        history->home_samples += step->is_home ? step->samples : 0;
    }
    map_deinit(&homes);
    VECTOR_FREE(&haunts);
    return has_loop;
}
