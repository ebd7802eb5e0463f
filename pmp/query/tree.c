/* The paths through a node are a run of `members`. Opening the node regroups that run by the next frame. */
#include "query/tree.h"

#include <string.h>

#include "base/alloc.h"
#include "query/order.h"
#include "query/shape.h"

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

static TreeNode new_child(const Tree *tree, TreeNode *node, ItemId item)
{
    Key key = key_extend(node->key, tree->query->items.items[item].key);
    return (TreeNode){.item = item, .level = node->level + 1, .key = key, .parent = node};
}

/* Most nodes near the root have one child and no samples of their own, and then nothing has to be summed or
 * moved. */
static bool find_only_child(Tree *tree, TreeNode *node)
{
    const Member *members = tree->members.items + node->first_member;
    ItemId item = members->items[members->length - 1 - node->level];
    if (node->self || node->baseline_self)
        return false;
    for (const Member *member = members; member < members + node->member_count; member++)
        if (member->length == node->level + 1 || member->items[member->length - 1 - node->level] != item)
            return false;
    TreeNode child = new_child(tree, node, item);
    child.total = node->total;
    child.first_member = node->first_member;
    child.member_count = node->member_count;
    VECTOR_PUSH(&tree->found, child);
    return true;
}

static void find_children(Tree *tree, TreeNode *node)
{
    Member *members = tree->members.items + node->first_member;
    for (Member *member = members; member < members + node->member_count; member++) {
        if (member + PREFETCH_DISTANCE < members + node->member_count) {
            const Member *soon = member + PREFETCH_DISTANCE;
            __builtin_prefetch(&soon->items[soon->length - 1 - node->level]);
        }
        ItemId item = member->items[member->length - 1 - node->level];
        uint32_t *index = &tree->child_of_item[item];
        if (!*index) {
            VECTOR_PUSH(&tree->found, new_child(tree, node, item));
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

static int compare_nodes(const void *left_node, const void *right_node, const Item *items)
{
    const TreeNode *left = left_node, *right = right_node;
    return order_compare_items(&items[left->item], &items[right->item]);
}

static void keep_children(Tree *tree, TreeNode *node)
{
    Ranks ranks = {0};
    VECTOR_RESERVE(&ranks, tree->found.count);
    VECTOR_FOR_EACH (child, &tree->found)
        VECTOR_PUSH(&ranks,
                    (Rank){child->total.count, child->total.baseline, child->key, (uint32_t)ranks.count});
    order_by_heat(&ranks, tree->found.items, sizeof(TreeNode), compare_nodes, tree->query);
    node->children = arena_allocate(&tree->nodes, ranks.count * sizeof(TreeNode));
    VECTOR_FOR_EACH (rank, &ranks)
        node->children[node->child_count++] = tree->found.items[rank->row];
    VECTOR_FREE(&ranks);
}

TreeNode *tree_children(Tree *tree, TreeNode *node, size_t *count)
{
    if (!node->children && node->member_count) {
        tree->found.count = 0;
        if (!find_only_child(tree, node)) {
            find_children(tree, node);
            regroup_members(tree, node);
        }
        keep_children(tree, node);
    }
    *count = node->child_count;
    return node->children;
}
