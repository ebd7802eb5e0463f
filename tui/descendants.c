#include "tui/descendants.h"

#include "tui/cells.h"

/* Keeps "unfold all" on a huge tree quick. */
enum { MOST_UNFOLDED_AT_ONCE = 5000 };

typedef VECTOR(TreeNode *) Nodes;

/* Until the user decides, the hot paths are unfolded. */
static bool is_unfolded(const Descendants *descendants, const TreeNode *node)
{
    enum { HOT_PART = 4 };
    const uint64_t *decision = map_find(&descendants->unfolded, node->key);
    if (decision)
        return *decision;
    uint64_t whole = tree_root(descendants->tree)->total.count;
    return (node->level == 1 && node->total.count == whole) || node->total.count > whole / HOT_PART;
}

static void push_children(Descendants *descendants, TreeNode *node, Nodes *pending)
{
    size_t count = 0;
    TreeNode *children = tree_children(descendants->tree, node, &count);
    while (count--)
        VECTOR_PUSH(pending, &children[count]);
}

static void list_nodes(Descendants *descendants)
{
    Nodes pending = {0};
    descendants->nodes.count = 0;
    list_clear(&descendants->list);
    if (descendants->tree)
        push_children(descendants, tree_root(descendants->tree), &pending);
    while (pending.count) {
        TreeNode *node = pending.items[--pending.count];
        list_add(&descendants->list, node->key, descendants->nodes.count);
        VECTOR_PUSH(&descendants->nodes, node);
        if (is_unfolded(descendants, node))
            push_children(descendants, node, &pending);
    }
    VECTOR_FREE(&pending);
    list_settle(&descendants->list);
}

void descendants_update(Descendants *descendants, const Query *query, Key subject)
{
    tree_destroy(descendants->tree);
    descendants->query = query;
    descendants->tree = subject ? tree_create(query, subject) : NULL;
    list_nodes(descendants);
}

static TreeNode *selected_node(const Descendants *descendants)
{
    const ListRow *row = list_selected(&descendants->list);
    return row ? descendants->nodes.items[row->index] : NULL;
}

const Item *descendants_selected(const Descendants *descendants)
{
    const TreeNode *node = selected_node(descendants);
    return node ? &descendants->query->items.items[node->item] : NULL;
}

static void draw_row(void *context, Pen *pen, size_t index)
{
    const Descendants *descendants = context;
    const Query *query = descendants->query;
    const TreeNode *node = descendants->nodes.items[index];
    const Item *item = &query->items.items[node->item];
    cells_share(pen, query, node->total.count);
    cells_threads(pen, query, node->total.count);
    if (query->baseline)
        cells_change(pen, query, node->total.count, node->total.baseline);
    else
        cells_share(pen, query, node->self);
    bool outdented = node->level <= descendants->hidden_levels;
    Pen indent = pen_take(
        pen, outdented ? 0 : smaller((int)(node->level - 1 - descendants->hidden_levels), pen_room(pen) / 2));
    pen_fill(&indent, STYLE_PLAIN, " ");
    Glyph glyph = is_unfolded(descendants, node) ? GLYPH_UNFOLDED : GLYPH_FOLDED;
    pen_format(pen, STYLE_FAINT, "%s ",
               tree_node_is_leaf(node) ? " " : theme_glyph(outdented ? GLYPH_ELLIPSIS : glyph));
    pen->highlight = descendants->highlight;
    pen_name(pen, theme_language_style(item->language), item->label);
}

void descendants_draw(Descendants *descendants, Rect area, bool active, const char *highlight)
{
    const TreeNode *node = selected_node(descendants);
    /* A deep tree scrolls sideways, in steps, to keep the selected name in view. */
    uint32_t step = (uint32_t)larger(4, area.width / 6);
    descendants->hidden_levels = node && node->level > 2 * step ? (node->level / step - 1) * step - 1 : 0;
    descendants->highlight = highlight;
    list_draw(&descendants->list, area, active, draw_row, descendants);
}

static void unfold_all(Descendants *descendants, TreeNode *top)
{
    Nodes pending = {0};
    VECTOR_PUSH(&pending, top);
    for (int count = 0; pending.count && count < MOST_UNFOLDED_AT_ONCE; count++) {
        TreeNode *node = pending.items[--pending.count];
        *map_insert(&descendants->unfolded, node->key) = true;
        push_children(descendants, node, &pending);
    }
    VECTOR_FREE(&pending);
}

bool descendants_act(Descendants *descendants, Action action)
{
    TreeNode *node = selected_node(descendants);
    if (!node || (action != ACTION_FOLD && action != ACTION_MORE && action != ACTION_LESS))
        return false;
    bool unfolded = is_unfolded(descendants, node) && !tree_node_is_leaf(node);
    if (action == ACTION_MORE)
        unfold_all(descendants, node);
    else if (action == ACTION_FOLD || unfolded)
        *map_insert(&descendants->unfolded, node->key) = !unfolded;
    else if (node->level > 1)
        node = node->parent;
    list_choose(&descendants->list, node->key);
    list_nodes(descendants);
    return true;
}

void descendants_deinit(Descendants *descendants)
{
    tree_destroy(descendants->tree);
    VECTOR_FREE(&descendants->nodes);
    map_deinit(&descendants->unfolded);
    list_deinit(&descendants->list);
}
