/* The boxes of a flame graph: each is as wide as its share, and the hottest callee comes first. */
#pragma once

#include "query/tree.h"
#include "tui/explorer.h"

typedef struct {
    TreeNode *node;
    double start; /* in columns */
    int x, width;
    bool second_shade;
    size_t thin; /* if not 0, the box stands for that many siblings from `node` on, each too thin to draw */
} Box;

typedef struct {
    Tree *tree;
    TreeNode *selected;
    bool *matches; /* as from search_items */
    bool root_at_bottom;

    /* As last drawn. */
    VECTOR(Box) boxes; /* level by level, from left to right */
    Rect area;
    uint32_t first_level;
} FlameGraph;

/* The box that fills the width: the selection's ancestor at `zoom_level`, or one further in if the selection
 * would be too thin. */
TreeNode *flame_graph_widest(const FlameGraph *graph, uint32_t zoom_level);

/* Scrolls to keep the selection in view. */
void flame_graph_draw(FlameGraph *graph, Explorer *explorer, Rect area, uint32_t zoom_level);

TreeNode *flame_graph_node_at(const FlameGraph *graph, int y, int x); /* NULL between boxes */

static inline bool flame_graph_is_match(const FlameGraph *graph, const TreeNode *node)
{
    return graph->matches && node->level && graph->matches[node->item];
}

static inline const char *flame_graph_label(const Query *query, const TreeNode *node)
{
    return node->level ? query->items.items[node->item].label : "all";
}
