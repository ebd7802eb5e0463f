/* The call tree of a query. A node's children are worked out when first asked for, so a tree costs only as
 * much as is looked at. It lasts until the query's next update. */
#pragma once

#include "query/query.h"

typedef struct TreeNode TreeNode;

struct TreeNode {
    ItemId item;    /* NO_ID for the root */
    uint32_t level; /* 0 for the root */
    Key key;        /* of the path from the root to here */
    Tally total;
    uint64_t self, baseline_self;
    TreeNode *parent;

    /* Private to the tree. */
    TreeNode *children;
    uint32_t child_count, first_member, member_count;
};

typedef struct Tree Tree;

/* With `below` 0, the root's children are the outermost frames. Otherwise they are that function, or those
 * of that module, and each stack is taken from where it first enters it. */
Tree *tree_create(const Query *query, Key below);
void tree_destroy(Tree *tree);

TreeNode *tree_root(Tree *tree);

/* An array, hottest first, that lives as long as the tree. */
TreeNode *tree_children(Tree *tree, TreeNode *node, size_t *count);

static inline bool tree_node_is_leaf(const TreeNode *node)
{
    return node->total.count == node->self && node->total.baseline == node->baseline_self;
}
