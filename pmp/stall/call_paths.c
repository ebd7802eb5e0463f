#include "stall/call_paths.h"

#include <stdio.h>

#include "base/text.h"
#include "query/idle.h"

enum { MOST_NODES = 100000 }; /* that are kept from one search to the next */

void call_paths_deinit(CallPaths *paths)
{
    VECTOR_FREE(&paths->traits);
    VECTOR_FREE(&paths->loops);
    VECTOR_FREE(&paths->facts);
    VECTOR_FREE(&paths->nodes);
    map_deinit(&paths->children);
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

/* In these, nothing else is served while one callback runs, so no callback may take long. */
static bool is_loop(CallPaths *paths, FunctionId id)
{
    static const char *const loops[] = {"BaseEventLoop._run_once",
                                        "_run_once", /* asyncio */
                                        "uv_run",
                                        "ev_run",
                                        "event_base_loop",
                                        "aeMain",
                                        "aeProcessEvents",
                                        "g_main_loop_run",
                                        "ngx_process_events_and_timers",
                                        NULL};
    while (paths->loops.count <= id)
        VECTOR_PUSH(&paths->loops, 0);
    if (!paths->loops.items[id])
        paths->loops.items[id] =
            1 + is_among(profile_string(paths->profile, profile_function(paths->profile, id)->name), loops);
    return paths->loops.items[id] - 1;
}

/* A wait's name can go on after the call's, as "poll socket" does. */
static unsigned signs_of_call(const char *name)
{
    static const char *const polls[] = {"poll", "ppoll", "select", "pselect", "pselect6", NULL};
    char call[16];
    snprintf(call, sizeof call, "%.*s", (int)strcspn(name, " "), name);
    if (text_starts_with(call, "epoll_wait") || text_starts_with(call, "epoll_pwait"))
        return SIGN_POLL | SIGN_EPOLL;
    return is_among(call, polls) ? SIGN_POLL : 0;
}

/* A loop that always has work is seen only running in its poll. */
static unsigned signs_of_wait(CallPaths *paths, SampleKey key, const char *leaf)
{
    unsigned signs = signs_of_call(key.wait ? profile_string(paths->profile, key.wait) : leaf);
    if (key.state == STATE_RUNNING && !signs)
        return 0;
    if (key.state == STATE_RUNNING)
        key = (SampleKey){.stack = key.stack, .state = STATE_WAITING, .object_kind = OBJECT_EVENTS};
    key.holds_up = false; /* others may well wait for a loop that is at rest */
    WaitClass class = idle_classify(&paths->traits, paths->profile, &key);
    bool sleeps = class == WAIT_OTHER && key.object_kind == OBJECT_TIME && !key.gil;
    return class == WAIT_IDLE ? signs | SIGN_IDLE : sleeps ? SIGN_TIMER : 0;
}

/* Such as "[truncated]" or "[unknown Python code]". */
static bool is_unknown(const Profile *profile, FunctionId id)
{
    return *profile_string(profile, profile_function(profile, id)->name) == '[';
}

static bool is_on_path(CallPaths *paths, FrameId frame)
{
    return origin_traits(&paths->traits, paths->profile, frame) & (TRAIT_OF_PROGRAM | TRAIT_OF_LIBRARY);
}

static SampleFacts work_out(CallPaths *paths, const SampleKey *key)
{
    const Profile *profile = paths->profile;
    SampleFacts facts = {.signs = SIGN_KNOWN};
    const char *leaf = NULL;
    bool is_go = false;
    size_t depth = 0;
    const FrameId *frames = profile_stack(profile, key->stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        const Frame *frame = profile_frame(profile, frames[i]);
        const Function *function = profile_function(profile, frame->function);
        if (!(frame->readings & READING_MIXED) || function->language == LANGUAGE_KERNEL)
            continue;
        is_go |= function->language == LANGUAGE_GO;
        bool counts = is_on_path(paths, frames[i]);
        if (counts || !leaf)
            facts.place = hash_number(facts.place + frame->function + 1);
        if (!leaf)
            leaf = counts ? "" : profile_string(profile, function->name);
        facts.signs |= is_unknown(profile, frame->function) ? SIGN_VAGUE : 0;
        facts.signs |= counts && is_loop(paths, frame->function) ? SIGN_IN_LOOP : 0;
    }
    /* Go's threads have no loop of their own: where one is held up, others take over its goroutines. */
    if (!is_go)
        facts.signs |= signs_of_wait(paths, *key, leaf ? leaf : "");
    return facts;
}

SampleFacts call_paths_facts(CallPaths *paths, SampleId id)
{
    if (paths->numbering != profile_numbering(paths->profile))
        paths->facts.count = 0;
    paths->numbering = profile_numbering(paths->profile);
    while (paths->facts.count <= id)
        VECTOR_PUSH(&paths->facts, (SampleFacts){0});
    if (!paths->facts.items[id].signs)
        paths->facts.items[id] = work_out(paths, profile_sample(paths->profile, id, NULL));
    return paths->facts.items[id];
}

void call_paths_begin_search(CallPaths *paths)
{
    paths->search++;
    if (paths->nodes.count && paths->nodes.count <= MOST_NODES)
        return;
    paths->nodes.count = 0;
    VECTOR_PUSH(&paths->nodes, (Node){.function = NO_ID});
    map_deinit(&paths->children);
    VECTOR_FOR_EACH (facts, &paths->facts)
        facts->node = ROOT_NODE;
}

static NodeId child_of(CallPaths *paths, NodeId id, Node child)
{
    uint64_t key = (uint64_t)id << 32 | (child.function - child.is_vague);
    uint64_t *known = map_insert(&paths->children, key);
    if (!*known) {
        const Node *parent = &paths->nodes.items[id];
        child.parent = id;
        child.depth = parent->depth + 1;
        child.is_loop = child.function != NO_ID && is_loop(paths, child.function);
        child.is_under_loop = parent->is_loop || parent->is_under_loop;
        child.hash = hash_number(parent->hash + child.function + 1);
        *known = paths->nodes.count;
        VECTOR_PUSH(&paths->nodes, child);
    }
    return (NodeId)*known;
}

NodeId call_paths_node(CallPaths *paths, SampleId id)
{
    NodeId node = call_paths_facts(paths, id).node;
    if (node != ROOT_NODE)
        return node;
    const Profile *profile = paths->profile;
    size_t depth = 0;
    const FrameId *frames = profile_stack(profile, profile_sample(profile, id, NULL)->stack, &depth);
    while (depth--) {
        const Frame *frame = profile_frame(profile, frames[depth]);
        unsigned traits = origin_traits(&paths->traits, profile, frames[depth]);
        bool is_own = traits & TRAIT_OF_PROGRAM && !(traits & TRAIT_NO_SYMBOL) && !frame->inlined;
        if (is_on_path(paths, frames[depth]))
            node = child_of(paths, node, (Node){.function = frame->function, .is_own = is_own});
    }
    SampleFacts *facts = &paths->facts.items[id];
    return facts->node =
               child_of(paths, node, (Node){.function = NO_ID, .is_vague = facts->signs & SIGN_VAGUE});
}
