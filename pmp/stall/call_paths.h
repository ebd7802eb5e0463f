/* What the search for stalls needs to know of each sample: whether it could be a loop's wait, and its path of
 * calls, as a node of one tree. Paths have only the program's and its libraries' functions. */
#pragma once

#include "base/hash.h"
#include "profile/origin.h"

typedef uint32_t NodeId;

enum { ROOT_NODE = 0 };

typedef struct {
    NodeId parent;
    uint32_t depth;
    FunctionId function; /* NO_ID ends each path, for the time in its last function itself */
    bool is_own;         /* the program's, and not inlined */
    bool is_loop;        /* the function of a well-known event loop */
    bool is_under_loop;
    bool is_vague; /* the end of a path with unknown frames, which can stand for many */
    uint64_t hash; /* of the whole path */

    /* The search's own, for one thread. They count only while `search` is the current one. */
    uint64_t search, samples, brief_samples, lone_samples;
    bool leads_home;
} Node;

typedef enum {
    SIGN_KNOWN = 1,
    SIGN_IDLE = 2,     /* it waits for work, or polls for it */
    SIGN_TIMER = 4,    /* it sleeps for a time */
    SIGN_POLL = 8,     /* in poll, select or the like */
    SIGN_EPOLL = 16,   /* which only event loops use */
    SIGN_IN_LOOP = 32, /* under a well-known event loop */
    SIGN_VAGUE = 64,   /* some frames are unknown */
} Sign;

typedef struct {
    uint64_t place; /* equal for samples with one path and one leaf, whatever their state */
    NodeId node;    /* ROOT_NODE until it is asked for */
    uint8_t signs;
} SampleFacts;

/* All zeros but for `profile`. */
typedef struct {
    const Profile *profile;
    uint64_t numbering;
    TraitCache traits;
    VECTOR(uint8_t) loops;     /* by FunctionId: 1 + whether it is a loop's; 0 until worked out */
    VECTOR(SampleFacts) facts; /* by SampleId */
    VECTOR(Node) nodes;
    Map children;
    uint64_t search;
} CallPaths;

void call_paths_deinit(CallPaths *paths);

SampleFacts call_paths_facts(CallPaths *paths, SampleId id);

/* Voids what the last search wrote in the nodes, and perhaps their ids. */
void call_paths_begin_search(CallPaths *paths);
NodeId call_paths_node(CallPaths *paths, SampleId id);

/* The pointer lasts until the next call_paths_node. */
static inline Node *call_paths_get(CallPaths *paths, NodeId id)
{
    Node *node = &paths->nodes.items[id];
    if (node->search != paths->search) {
        node->search = paths->search;
        node->samples = node->brief_samples = node->lone_samples = 0;
        node->leads_home = false;
    }
    return node;
}

/* The node itself if it is no deeper than that. */
static inline NodeId call_paths_ancestor(const CallPaths *paths, NodeId id, uint32_t depth)
{
    while (paths->nodes.items[id].depth > depth)
        id = paths->nodes.items[id].parent;
    return id;
}
