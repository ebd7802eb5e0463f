/* The folding tree of what a function calls. All zeros is an empty one. */
#pragma once

#include "base/hash.h"
#include "query/tree.h"
#include "tui/list.h"

typedef struct {
    const Query *query;
    Tree *tree;
    VECTOR(TreeNode *) nodes; /* those on show, from the top down */
    Map unfolded;             /* what the user decided, by the node's key */
    List list;

    /* While drawing. */
    const char *highlight;
    uint32_t hidden_levels;
} Descendants;

/* With `subject` 0 it is empty. */
void descendants_update(Descendants *descendants, const Query *query, Key subject);
void descendants_draw(Descendants *descendants, Rect area, bool active, const char *highlight);
bool descendants_act(Descendants *descendants, Action action);
const Item *descendants_selected(const Descendants *descendants); /* NULL if it is empty */
void descendants_deinit(Descendants *descendants);
