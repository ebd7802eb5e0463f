/* A call graph for Graphviz, pruned to what a page can show. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/export/export_common.h"
#include "formats/export/exports.h"
#include "query/share.h"

enum { MOST_NODES = 60, MOST_EXTRA_EDGES = 60, LABEL_WIDTH = 40, LABEL_LINES = 4 };

#define LEAST_PERCENT 0.5
#define SELF_WEIGHT 10 /* so that a hot leaf outranks the long chain of callers above it */

typedef struct {
    const Item *item;
    uint64_t self, total;
} Node;

typedef struct {
    uint32_t caller, callee;
    PathCounter total;
    bool skips; /* frames that were pruned lie between the two */
} Edge;

typedef struct {
    const Query *query;
    VECTOR(Node) nodes;
    size_t pruned;
    Edge edges[MOST_NODES * MOST_NODES];
} Graph;

static double percent(const Graph *graph, uint64_t samples)
{
    return share_percent(samples, graph->query->total.count);
}

static int compare_nodes(const void *left_node, const void *right_node)
{
    const Node *left = left_node, *right = right_node;
    uint64_t mine = left->total + SELF_WEIGHT * left->self;
    uint64_t theirs = right->total + SELF_WEIGHT * right->self;
    return mine == theirs ? export_compare_items(left->item, right->item) : mine > theirs ? -1 : 1;
}

static void choose_nodes(Graph *graph)
{
    const Query *query = graph->query;
    ItemCount *counts = export_item_counts(query);
    for (ItemId id = 0; id < query->items.count; id++)
        if (counts[id].total.samples)
            VECTOR_PUSH(&graph->nodes,
                        (Node){&query->items.items[id], counts[id].self, counts[id].total.samples});
    free(counts);
    if (graph->nodes.count)
        qsort(graph->nodes.items, graph->nodes.count, sizeof(Node), compare_nodes);
    size_t kept = 0;
    VECTOR_FOR_EACH (node, &graph->nodes)
        if (kept < MOST_NODES && (!kept || percent(graph, node->total) >= LEAST_PERCENT))
            graph->nodes.items[kept++] = *node;
    graph->pruned = graph->nodes.count - kept;
    graph->nodes.count = kept;
}

static void find_edges(Graph *graph)
{
    const Query *query = graph->query;
    uint32_t *numbers = xcalloc(query->items.count, sizeof *numbers); /* of its node, plus 1 */
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        numbers[graph->nodes.items[i].item - query->items.items] = i + 1;
    VECTOR_FOR_EACH (path, &query->paths)
        for (uint32_t i = 0, callee = 0; i < path->depth; i++) {
            uint32_t caller = numbers[path->items[i]];
            if (caller && callee) {
                Edge *edge = &graph->edges[(caller - 1) * MOST_NODES + callee - 1];
                edge->caller = caller - 1;
                edge->callee = callee - 1;
                edge->skips |= !numbers[path->items[i - 1]];
                count_once(&edge->total, path);
            }
            callee = caller ? caller : callee;
        }
    free(numbers);
}

static int compare_edges(const void *left_edge, const void *right_edge)
{
    const Edge *left = left_edge, *right = right_edge;
    if (left->total.samples != right->total.samples)
        return left->total.samples > right->total.samples ? -1 : 1;
    return (int)(left->caller * MOST_NODES + left->callee) -
           (int)(right->caller * MOST_NODES + right->callee);
}

/* A line ends before punctuation, if there is some in its second half. */
static size_t line_size(const char *text, size_t width)
{
    size_t most = export_prefix_size(text, width);
    for (size_t size = most; text[most] && size > most / 2; size--)
        if (strchr(" .:<+-_", text[size]) && !strchr(".:_", text[size - 1]))
            return size;
    return most;
}

/* Graphviz reads backslash escapes and HTML entities in a label. */
static void write_text(FILE *out, const char *text, size_t width)
{
    for (int line = 0; *text && line < LABEL_LINES; line++) {
        for (const char *end = text + line_size(text, width); text < end; text++) {
            if (*text == '"' || *text == '\\')
                fputc('\\', out);
            fputc(*text, out);
            if (*text == '&')
                fputs("amp;", out);
        }
        fputs(*text && line == LABEL_LINES - 1 ? "...\\n" : "\\n", out);
    }
}

static void write_node(const Graph *graph, const Node *node, FILE *out)
{
    double self = percent(graph, node->self), total = percent(graph, node->total);
    uint32_t colour = language_style(node->item->language)->colour;
    fprintf(out, "  n%td [label=\"", node - graph->nodes.items);
    write_text(out, node->item->label, LABEL_WIDTH);
    if (*node->item->module && !text_starts_with(node->item->label, node->item->module_label))
        write_text(out, node->item->module_label, LABEL_WIDTH);
    fprintf(out, "%.1f%% self, %.1f%% total\", fontsize=%.0f, fillcolor=\"#%06x\", color=\"#%06x\"];\n", self,
            total, 10 + 1.6 * sqrt(self), colour_mix(0xffffff, colour, 0.25 + 0.075 * sqrt(self)),
            colour_mix(colour, 0, 0.3));
}

/* Each node keeps its heaviest caller, so that none floats free. */
static void write_edges(Graph *graph, FILE *out)
{
    bool has_caller[MOST_NODES] = {0};
    size_t extras = 0;
    qsort(graph->edges, COUNT_OF(graph->edges), sizeof(Edge), compare_edges);
    for (size_t i = 0; i < COUNT_OF(graph->edges) && graph->edges[i].total.samples; i++) {
        const Edge *edge = &graph->edges[i];
        double share = percent(graph, edge->total.samples);
        if (edge->caller != edge->callee && !has_caller[edge->callee])
            has_caller[edge->callee] = true;
        else if (share < LEAST_PERCENT || extras++ >= MOST_EXTRA_EDGES)
            continue;
        fprintf(out, "  n%" PRIu32 " -> n%" PRIu32 " [label=\" %.1f%%\", penwidth=%.1f, weight=%.0f%s];\n",
                edge->caller, edge->callee, share, 0.6 + 0.4 * sqrt(share), 1 + share,
                edge->skips ? ", style=dashed" : "");
    }
}

static void write_heading(const Graph *graph, FILE *out)
{
    char *title = export_title(graph->query->profile), *summary = export_summary(graph->query);
    fputs("digraph profile {\n  graph [fontname=Helvetica, labelloc=t, nodesep=0.25, ranksep=0.3, pad=0.2, "
          "label=\"",
          out);
    write_text(out, title, 2 * (size_t)LABEL_WIDTH);
    write_text(out, summary, 2 * (size_t)LABEL_WIDTH);
    if (!graph->nodes.count)
        write_text(out, query_why_empty(graph->query), 2 * (size_t)LABEL_WIDTH);
    if (graph->pruned)
        fprintf(out, "%zu minor functions left out; dashed calls go through them\\n", graph->pruned);
    fputs(" \"];\n  node [fontname=Helvetica, shape=box, style=\"filled,rounded\"];\n"
          "  edge [fontname=Helvetica, fontsize=10, color=\"#555555\", arrowsize=0.7];\n",
          out);
    free(title);
    free(summary);
}

bool write_dot(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Query *query = export_query(report, false);
    Graph *graph = xcalloc(1, sizeof *graph);
    graph->query = query;
    choose_nodes(graph);
    find_edges(graph);
    write_heading(graph, out);
    VECTOR_FOR_EACH (node, &graph->nodes)
        write_node(graph, node, out);
    write_edges(graph, out);
    fputs("}\n", out);
    VECTOR_FREE(&graph->nodes);
    free(graph);
    query_destroy(query);
    return true;
}
