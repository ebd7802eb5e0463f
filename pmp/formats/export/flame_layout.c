#include "formats/export/flame_layout.h"

#include "formats/export/export_common.h"
#include "query/share.h"

#define FINEST_WIDTH 1e-5

typedef VECTOR(FlameBox) Boxes;

static double width_of(const Query *query, const TreeNode *node)
{
    int sides = (query->total.count > 0) + (query->total.baseline > 0);
    return (share_percent(node->total.count, query->total.count) +
            share_percent(node->total.baseline, query->total.baseline)) /
           (100.0 * sides);
}

static int compare_boxes(const void *left, const void *right, void *context)
{
    const Item *items = context;
    return export_compare_items(&items[((const FlameBox *)left)->node->item],
                                &items[((const FlameBox *)right)->node->item]);
}

/* Pushes the children that are wide enough, so that the leftmost comes off first. */
static void push_children(FlameLayout *layout, const FlameBox *parent, Boxes *pending)
{
    size_t count = 0, first = pending->count;
    TreeNode *children = tree_children(layout->tree, (TreeNode *)parent->node, &count);
    double right = parent->left;
    for (size_t i = 0; i < count; i++) {
        FlameBox box = {&children[i], 0, width_of(layout->query, &children[i])};
        if (box.width >= layout->least_width)
            VECTOR_PUSH(pending, box);
        else
            layout->left_out_narrow = true;
    }
    if (pending->count == first)
        return;
    FlameBox *row = pending->items + first;
    count = pending->count - first;
    qsort_r(row, count, sizeof *row, compare_boxes, layout->query->items.items);
    for (size_t i = 0; i < count; i++) {
        row[i].left = right;
        right += row[i].width;
    }
    for (size_t i = 0; i < count / 2; i++) {
        FlameBox swapped = row[i];
        row[i] = row[count - 1 - i];
        row[count - 1 - i] = swapped;
    }
}

/* False if there would be too many boxes. */
static bool try_layout(FlameLayout *layout)
{
    Boxes pending = {0};
    layout->boxes.count = layout->levels = 0;
    layout->left_out_narrow = layout->left_out_deep = false;
    VECTOR_PUSH(&pending, (FlameBox){tree_root(layout->tree), 0, 1});
    while (pending.count && layout->boxes.count < FLAME_MOST_BOXES) {
        FlameBox box = pending.items[--pending.count];
        VECTOR_PUSH(&layout->boxes, box);
        if (box.node->level >= layout->levels)
            layout->levels = box.node->level + 1;
        if (box.node->level < FLAME_MOST_LEVELS)
            push_children(layout, &box, &pending);
        else if (!tree_node_is_leaf(box.node))
            layout->left_out_deep = true;
    }
    bool fits = !pending.count;
    VECTOR_FREE(&pending);
    return fits;
}

void flame_layout_init(FlameLayout *layout, const Query *query)
{
    *layout = (FlameLayout){.tree = tree_create(query, 0), .query = query, .least_width = FINEST_WIDTH};
    while (query->paths.count && !try_layout(layout))
        layout->least_width *= 2;
}

void flame_layout_deinit(FlameLayout *layout)
{
    VECTOR_FREE(&layout->boxes);
    tree_destroy(layout->tree);
}
