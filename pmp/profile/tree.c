/* The paths through a node are a run of `members`. Opening the node regroups that run by the next frame. */
#include "profile/tree.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/order.h"
#include "profile/shape.h"

typedef struct {
    const Path *path;
    const ItemId *items;
    uint32_t length; /* of the part of the path that is in the tree */
    uint32_t child;  /* while its node is being opened */
} Member;

struct Tree {
    const Query *query;
    TreeNode root;
    VECTOR(Member) members;
    Member *spare;
    uint32_t *child_of_item; /* index + 1; all 0 between openings */
    VECTOR(TreeNode) found;
    Arena nodes;
};

Tree *tree_create(const Query *query, Key below)
{
    Tree *tree = xcalloc(1, sizeof *tree);
    tree->query = query;
    tree->root = (TreeNode){.item = NO_ID, .key = 1};
    bool *inside = below ? items_inside(query, below) : NULL;
    VECTOR_FOR_EACH (path, &query->paths) {
        uint32_t length = path->depth;
        while (inside && length && !inside[path->items[length - 1]])
            length--;
        if (length) {
            VECTOR_PUSH(&tree->members, (Member){.path = path, .items = path->items, .length = length});
            tally_add(&tree->root.total, &path->tally);
        }
    }
    free(inside);
    tree->root.member_count = (uint32_t)tree->members.count;
    tree->spare = xreallocarray(NULL, tree->members.count, sizeof *tree->spare);
    tree->child_of_item = xcalloc(query->items.count, sizeof *tree->child_of_item);
    return tree;
}

void tree_destroy(Tree *tree)
{
    if (!tree)
        return;
    VECTOR_FREE(&tree->members);
    VECTOR_FREE(&tree->found);
    free(tree->spare);
    free(tree->child_of_item);
    arena_deinit(&tree->nodes);
    free(tree);
}

TreeNode *tree_root(Tree *tree)
{
    return &tree->root;
}

static void find_children(Tree *tree, TreeNode *node)
{
    Member *members = tree->members.items + node->first_member;
    tree->found.count = 0;
    for (Member *member = members; member < members + node->member_count; member++) {
        ItemId item = member->items[member->length - 1 - node->level];
        uint32_t *index = &tree->child_of_item[item];
        if (!*index) {
            Key key = key_extend(node->key, tree->query->items.items[item].key);
            VECTOR_PUSH(&tree->found,
                        (TreeNode){.item = item, .level = node->level + 1, .key = key, .parent = node});
            *index = (uint32_t)tree->found.count;
        }
        TreeNode *child = &tree->found.items[*index - 1];
        tally_add(&child->total, &member->path->tally);
        bool ends = member->length == child->level;
        member->child = ends ? NO_ID : *index - 1;
        child->member_count += !ends;
        child->self += ends ? member->path->tally.count : 0;
        child->baseline_self += ends ? member->path->tally.baseline : 0;
    }
}

/* Gives each child its run, which leaves out the paths that end in it. */
static void regroup_members(Tree *tree, const TreeNode *node)
{
    uint32_t used = 0;
    VECTOR_FOR_EACH (child, &tree->found) {
        tree->child_of_item[child->item] = 0;
        child->first_member = node->first_member + used;
        used += child->member_count;
        child->member_count = 0;
    }
    Member *members = tree->members.items + node->first_member;
    for (const Member *member = members; member < members + node->member_count; member++) {
        if (member->child != NO_ID) {
            TreeNode *child = &tree->found.items[member->child];
            tree->spare[child->first_member - node->first_member + child->member_count++] = *member;
        }
    }
    memcpy(members, tree->spare, used * sizeof *members);
}

static int compare_nodes(const void *left_node, const void *right_node, void *context)
{
    const TreeNode *left = left_node, *right = right_node;
    const Item *items = context;
    int order = ORDER_OF(right->total.count, left->total.count);
    if (!order)
        order = ORDER_OF(right->total.baseline, left->total.baseline);
    return order ? order : order_compare_items(&items[left->item], &items[right->item]);
}

TreeNode *tree_children(Tree *tree, TreeNode *node, size_t *count)
{
    if (!node->children && node->member_count) {
        find_children(tree, node);
        regroup_members(tree, node);
        size_t size = tree->found.count * sizeof(TreeNode);
        node->children = memcpy(arena_allocate(&tree->nodes, size), tree->found.items, size);
        node->child_count = (uint32_t)tree->found.count;
        qsort_r(node->children, node->child_count, sizeof(TreeNode), compare_nodes, tree->query->items.items);
    }
    *count = node->child_count;
    return node->children;
}
