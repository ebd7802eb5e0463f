/* A waiting stack, in a form that finds it again under the stacks of its holders. All zeros is none. */
#pragma once

#include "query/query.h"

typedef struct {
    Key path; /* its `label_key`, without holders */
    Key frames, group;
    uint32_t depth;
    bool is_cut; /* so it stands for the deeper stacks too */
} Waiter;

/* `path` has no holder in it, and was cut at `depth`, or 0 for not at all. */
Waiter waiter_of(const Query *query, const Path *path, size_t depth);

/* The number of frames, from the leaf, that are those of holders and the links to them. */
size_t waiter_start(const Query *query, const Path *path);

bool waiter_is_in(const Waiter *waiter, const Query *query, const Path *path);
