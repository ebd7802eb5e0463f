#include "tui/flame_graph.h"

#include <math.h>

#include "tui/figure.h"

TreeNode *flame_graph_widest(const FlameGraph *graph, uint32_t zoom_level)
{
    double most = (double)graph->selected->total.count * graph->area.width;
    TreeNode *node = graph->selected;
    while (node->level > zoom_level && (double)node->parent->total.count <= most)
        node = node->parent;
    return node;
}

static void add_box(FlameGraph *graph, TreeNode *node, double start, double width, size_t thin)
{
    const Box *left = &graph->boxes.items[graph->boxes.count - 1];
    bool shade = left->node->level == node->level ? !left->second_shade : node->level % 2;
    int x = (int)lround(start);
    VECTOR_PUSH(&graph->boxes, (Box){node, start, x, larger(1, (int)lround(start + width) - x), shade, thin});
}

static void add_children(FlameGraph *graph, size_t parent_index, double columns_per_sample)
{
    /* Just under 1, so that rounding drops no box of exactly one column. */
    static const double least_width = 1 - 1e-9;
    Box parent = graph->boxes.items[parent_index];
    size_t count = 0, thin = 0;
    if (parent.thin)
        return;
    TreeNode *children = tree_children(graph->tree, parent.node, &count);
    double start = parent.start, thin_width = 0;
    for (size_t i = 0; i < count; i++) {
        double width = (double)children[i].total.count * columns_per_sample;
        if (!children[i].total.count) {
            count = i;
        } else if (width < least_width) {
            thin++;
            thin_width += width;
        } else {
            add_box(graph, &children[i], start, width, 0);
            start += width;
        }
    }
    if (thin_width >= least_width)
        add_box(graph, &children[count - thin], start, thin_width, thin);
}

static void lay_out(FlameGraph *graph, Explorer *explorer, TreeNode *widest)
{
    uint32_t height = (uint32_t)graph->area.height, level = graph->selected->level;
    /* Some rows of callees stay in view past the selection. */
    if (level + height / 2 >= graph->first_level + height)
        graph->first_level = level + height / 2 + 1 - height;
    if (graph->first_level + height / 4 > level)
        graph->first_level = level > height / 4 ? level - height / 4 : 0;
    graph->boxes.count = widest->level + 1;
    VECTOR_RESERVE(&graph->boxes, graph->boxes.count);
    for (TreeNode *node = widest; node; node = node->parent)
        graph->boxes.items[node->level] =
            (Box){node, .width = graph->area.width, .second_shade = node->level % 2};
    double columns_per_sample = graph->area.width / fmax(1, (double)widest->total.count);
    for (size_t i = widest->level; i < graph->boxes.count && !explorer_is_late(explorer); i++)
        if (graph->boxes.items[i].node->level + 1 < graph->first_level + height)
            add_children(graph, i, columns_per_sample);
    uint32_t levels = graph->boxes.items[graph->boxes.count - 1].node->level + 1;
    if (levels < graph->first_level + height && !explorer->unfinished)
        graph->first_level = levels > height ? levels - height : 0;
}

static int row_of(const FlameGraph *graph, const TreeNode *node)
{
    int row = (int)node->level - (int)graph->first_level;
    return graph->root_at_bottom ? graph->area.height - 1 - row : row;
}

static Style box_style(const FlameGraph *graph, const Query *query, const Box *box)
{
    const TreeNode *node = box->node;
    if (flame_graph_is_match(graph, node))
        return STYLE_BOX_MATCH;
    Style style = STYLE_BOX_NATIVE;
    Style language =
        node->level ? theme_language_style(query->items.items[node->item].language) : STYLE_FAINT;
    if (query->baseline) {
        Change change = share_change(query, node->total.count, node->total.baseline);
        style = change.after > change.before ? STYLE_BOX_GREW : STYLE_BOX_SHRANK;
        if (change.within_noise || change.after == change.before)
            style = STYLE_BOX_NEUTRAL;
    } else if (language == STYLE_FAINT || graph->matches) {
        style = STYLE_BOX_NEUTRAL;
    } else if (language != STYLE_PLAIN) {
        style = language == STYLE_SCRIPT ? STYLE_BOX_SCRIPT : STYLE_BOX_KERNEL;
    } else if (tally_asleep(&node->total) > node->total.count / 2) {
        style = STYLE_BOX_WAITING;
    }
    return style + box->second_shade;
}

static void draw_box(const FlameGraph *graph, const Query *query, const Box *box)
{
    const TreeNode *node = box->node;
    Style style = box_style(graph, query, box);
    Pen line = pen_at(graph->area, row_of(graph, node));
    if (!pen_room(&line))
        return;
    pen_take(&line, box->x);
    Pen pen = pen_take(&line, box->width);
    if (box->thin) {
        char text[64];
        snprintf(text, sizeof text, "%s%s more", theme_glyph(GLYPH_ELLIPSIS), figure_count(box->thin).text);
        pen_text(&pen, STYLE_FAINT, draw_width(text) <= pen_room(&pen) ? text : theme_glyph(GLYPH_ELLIPSIS));
        return;
    }
    pen.selected = node == graph->selected;
    pen_text(&pen, style,
             pen.selected                        ? theme_glyph(GLYPH_CURSOR)
             : flame_graph_is_match(graph, node) ? "*"
                                                 : theme_glyph(GLYPH_BOX_EDGE));
    if (pen_room(&pen) > 1)
        pen_text(&pen, style, flame_graph_label(query, node));
    char figure[1 + sizeof(Figure)];
    snprintf(figure, sizeof figure, " %s",
             query->baseline
                 ? figure_change(share_change(query, node->total.count, node->total.baseline)).text
                 : figure_share(node->total.count, query->total.count).text);
    if (draw_width(figure) <= pen_room(&pen))
        pen_text(&pen, style, figure);
    pen_fill(&pen, style, theme_has_colour() ? " " : theme_glyph(GLYPH_RULE));
}

void flame_graph_draw(FlameGraph *graph, Explorer *explorer, Rect area, uint32_t zoom_level)
{
    graph->area = area;
    lay_out(graph, explorer, flame_graph_widest(graph, zoom_level));
    VECTOR_FOR_EACH (box, &graph->boxes)
        draw_box(graph, explorer->query, box);
}

TreeNode *flame_graph_node_at(const FlameGraph *graph, int y, int x)
{
    if (!rect_contains(graph->area, y, x))
        return NULL;
    VECTOR_FOR_EACH (box, &graph->boxes) {
        Rect place = {graph->area.y + row_of(graph, box->node), graph->area.x + box->x, 1, box->width};
        if (rect_contains(place, y, x))
            return box->node;
    }
    return NULL;
}
