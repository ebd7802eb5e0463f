/* The call tree. `top` counts its branches, not its lines, or a deep stack would use them all up before the
 * first fork. */
#include <math.h>

#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/tree.h"

enum { DEEPEST_INDENT = 100 };

#define HEAVIEST (UINT64_C(1) << 40)

/* Visits the nodes that weigh at least `least`, and as many just below it as `spare` branches allow. */
typedef struct {
    const Page *page;
    Tree *tree;
    uint64_t least;
    size_t spare;
    size_t branches, left_out;
    TreeNode *node;
} Walk;

/* Never more than the parent's. */
static uint64_t weight_of(const Query *query, const TreeNode *node)
{
    if (!query->baseline)
        return node->total.count;
    Change change = share_change(query, node->total.count, node->total.baseline);
    return 1 + (uint64_t)(fmax(change.before, change.after) / 100 * (double)HEAVIEST);
}

static bool takes(Walk *walk, const TreeNode *node, bool forks)
{
    uint64_t weight = weight_of(walk->page->query, node);
    if (weight >= walk->least || (weight + 1 == walk->least && !forks))
        return true;
    if (weight + 1 < walk->least || !walk->spare)
        return false;
    walk->spare--;
    return true;
}

/* Depth first, without recursion: a loaded stack can be very deep. */
static bool walk_on(Walk *walk)
{
    TreeNode *parent = walk->node, *next = NULL;
    for (bool returned = false; parent; next = parent + 1, parent = parent->parent, returned = true) {
        size_t count = 0;
        TreeNode *children = tree_children(walk->tree, parent, &count);
        for (TreeNode *child = next ? next : children; count && child < children + count; child++) {
            bool forks = returned || child->level == 1;
            if (takes(walk, child, forks)) {
                walk->branches += forks;
                walk->node = child;
                return true;
            }
            walk->left_out++;
        }
    }
    return false;
}

static size_t count_branches(const Page *page, Tree *tree, uint64_t least)
{
    Walk walk = {.page = page, .tree = tree, .least = least, .node = tree_root(tree)};
    while (walk.branches <= page->report->top && walk_on(&walk))
        continue;
    return walk.branches;
}

/* The walk that shows the most nodes in `top` branches. */
static Walk plan_walk(const Page *page, Tree *tree)
{
    Walk walk = {.page = page, .tree = tree, .node = tree_root(tree)};
    if (!page->report->top)
        return walk;
    uint64_t enough = (page->query->baseline ? HEAVIEST + 1 : page->query->total.count) + 1;
    while (walk.least < enough) {
        uint64_t middle = walk.least + (enough - walk.least) / 2;
        if (count_branches(page, tree, middle) > page->report->top)
            walk.least = middle + 1;
        else
            enough = middle;
    }
    walk.spare = page->report->top - count_branches(page, tree, walk.least);
    return walk;
}

static void write_node(const Page *page, const TreeNode *node)
{
    const Query *query = page->query;
    Change change = share_change(query, node->total.count, node->total.baseline);
    fprintf(page->out, "%7.2f%% ", change.after);
    if (query->baseline)
        fprintf(page->out, "%7.2f%% %9s", change.before, change_text(change).text);
    uint32_t indent = node->level <= DEEPEST_INDENT ? node->level : DEEPEST_INDENT;
    fprintf(page->out, "%7.2f%%%*s", share_percent(node->self, query->total.count), 2 * (int)indent, "");
    if (node->level > DEEPEST_INDENT)
        fprintf(page->out, "(%u) ", node->level);
    fprintf(page->out, "%s\n", query->items.items[node->item].label);
}

static void write_nodes(const Page *page)
{
    Tree *tree = tree_create(page->query, 0);
    fprintf(page->out, "#  total %s    self  function\n", page->query->baseline ? "  before   change " : "");
    Walk walk = plan_walk(page, tree);
    while (walk_on(&walk))
        write_node(page, walk.node);
    if (walk.left_out)
        fprintf(page->out, "# %zu more branch%s not shown; --top=0 shows all\n", walk.left_out,
                walk.left_out == 1 ? "" : "es");
    tree_destroy(tree);
}

bool write_tree(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    return page_write(report, out, write_nodes);
}
