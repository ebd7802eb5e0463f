/* Moving, zooming and searching in a flame graph. */
#include "tui/cells.h"
#include "tui/flame_graph.h"
#include "tui/search.h"
#include "tui/views.h"

typedef struct {
    FlameGraph graph;
    uint64_t generation;
    VECTOR(Key) trail;      /* the items from below the root to the selected box */
    VECTOR(uint32_t) zooms; /* the levels on the trail that were zoomed to, latest last */
    uint64_t matched;       /* samples */
} Flame;

static uint32_t zoom_level(const Flame *flame)
{
    return flame->zooms.count ? flame->zooms.items[flame->zooms.count - 1] : 0;
}

static void select_node(Flame *flame, const Query *query, TreeNode *node)
{
    /* A zoom lasts while the selection stays inside it. */
    uint32_t shared = node->level < flame->trail.count ? node->level : (uint32_t)flame->trail.count;
    VECTOR_RESERVE(&flame->trail, node->level);
    for (const TreeNode *step = node; step->level; step = step->parent) {
        Key key = query->items.items[step->item].key;
        if (step->level <= shared && flame->trail.items[step->level - 1] != key)
            shared = step->level - 1;
        flame->trail.items[step->level - 1] = key;
    }
    while (zoom_level(flame) > shared)
        flame->zooms.count--;
    flame->trail.count = node->level;
    flame->graph.selected = node;
}

/* The trail itself is kept, so that the selection returns to a box that was gone for a while. */
static TreeNode *follow_trail(Flame *flame, const Query *query)
{
    TreeNode *node = tree_root(flame->graph.tree);
    VECTOR_FOR_EACH (key, &flame->trail) {
        size_t count = 0, i = 0;
        TreeNode *children = tree_children(flame->graph.tree, node, &count);
        while (i < count && query->items.items[children[i].item].key != *key)
            i++;
        if (i == count || !children[i].total.count)
            break;
        node = &children[i];
    }
    return node;
}

static void update(void *state, Explorer *explorer)
{
    Flame *flame = state;
    const Query *query = explorer->query;
    if (flame->generation != explorer->generation) {
        tree_destroy(flame->graph.tree);
        flame->graph.tree = tree_create(query, 0);
        flame->graph.selected = follow_trail(flame, query);
        flame->graph.boxes.count = 0;
    }
    flame->generation = explorer->generation;
    free(flame->graph.matches);
    flame->graph.matches = search_items(explorer->search, query);
    flame->matched = 0;
    VECTOR_FOR_EACH (path, &query->paths)
        if (flame->graph.matches && search_matches_stack(flame->graph.matches, path->items, path->depth))
            flame->matched += path->tally.count;
}

static void draw_details(const Flame *flame, const Query *query, Rect area)
{
    const TreeNode *node = flame->graph.selected;
    char text[BREAKDOWN_SIZE + 64], breakdown[BREAKDOWN_SIZE];
    Pen heading = pen_at(area, 0), pen = pen_at(area, 1);
    if (flame->graph.matches) {
        snprintf(text, sizeof text, " * matches %s", figure_share(flame->matched, query->total.count).text);
        pen_text_at_end(&heading, STYLE_ALERT, text);
    }
    pen_heading(&heading, STYLE_STRONG, flame_graph_label(query, node));
    cells_breakdown(&node->total, breakdown);
    pen_format(&pen, STYLE_PLAIN, "  total %s%s", figure_share(node->total.count, query->total.count).text,
               cells_threads_aside(query, node->total.count).text);
    if (query->baseline)
        pen_format(&pen, STYLE_PLAIN, " (was %s)",
                   figure_share(node->total.baseline, query->total.baseline).text);
    pen_format(&pen, STYLE_PLAIN, ", self %s, %s%s", figure_share(node->self, query->total.count).text,
               figure_of(node->total.count, "sample").text, breakdown);
    if (node->level)
        pen_format(&pen, STYLE_FAINT, "  %s", query->items.items[node->item].module_label);
}

static void draw(void *state, Explorer *explorer, Rect area)
{
    Flame *flame = state;
    draw_details(flame, explorer->query, rect_take_bottom(&area, area.height > 4 ? 2 : 0));
    flame_graph_draw(&flame->graph, explorer, area, zoom_level(flame));
}

static TreeNode *first_child(Flame *flame, TreeNode *node)
{
    size_t count = 0;
    TreeNode *children = tree_children(flame->graph.tree, node, &count);
    return count && children->total.count ? children : NULL;
}

static size_t selected_box(const Flame *flame)
{
    size_t index = 0;
    while (index < flame->graph.boxes.count && flame->graph.boxes.items[index].node != flame->graph.selected)
        index++;
    return index;
}

/* The next sibling, however thin, or else the next box in the row. */
static TreeNode *neighbour(Flame *flame, bool right)
{
    TreeNode *node = flame->graph.selected;
    size_t count = 0, index = selected_box(flame);
    TreeNode *siblings = node->level ? tree_children(flame->graph.tree, node->parent, &count) : node;
    if (right ? node + 1 < siblings + count && node[1].total.count : node > siblings)
        return right ? node + 1 : node - 1;
    if (index == flame->graph.boxes.count || (right ? index + 1 == flame->graph.boxes.count : !index))
        return NULL;
    TreeNode *beside = flame->graph.boxes.items[right ? index + 1 : index - 1].node;
    return beside->level == node->level ? beside : NULL;
}

/* The outermost match on the hottest stack that has one. */
static TreeNode *hottest_match(Flame *flame, const Query *query)
{
    const Path *hottest = NULL;
    VECTOR_FOR_EACH (path, &query->paths)
        if (path->tally.count > (hottest ? hottest->tally.count : 0) &&
            search_matches_stack(flame->graph.matches, path->items, path->depth))
            hottest = path;
    TreeNode *node = hottest ? tree_root(flame->graph.tree) : NULL;
    while (node && !flame_graph_is_match(&flame->graph, node)) {
        size_t count = 0;
        ItemId item = hottest->items[hottest->depth - 1 - node->level];
        for (node = tree_children(flame->graph.tree, node, &count); node->item != item;)
            node++;
    }
    return node;
}

static TreeNode *next_match(Flame *flame, const Query *query, bool forward)
{
    size_t count = flame->graph.boxes.count, index = selected_box(flame);
    if (!flame->graph.matches)
        return NULL;
    for (size_t i = 1; i < count; i++) {
        TreeNode *node = flame->graph.boxes.items[(index + (forward ? i : count - i)) % count].node;
        if (flame_graph_is_match(&flame->graph, node))
            return node;
    }
    return hottest_match(flame, query);
}

static TreeNode *climb(Flame *flame, bool towards_leaves, uint32_t levels)
{
    TreeNode *node = flame->graph.selected;
    for (TreeNode *next = NULL; levels && (next = towards_leaves ? first_child(flame, node) : node->parent);
         levels--)
        node = next;
    return node;
}

/* Returns whether `action` is a movement. `target` is NULL if there is nowhere to go. */
static bool find_target(Flame *flame, const Query *query, Action action, TreeNode **target)
{
    uint32_t page = (uint32_t)larger(1, flame->graph.area.height - 1);
    if (action == ACTION_UP || action == ACTION_DOWN)
        *target = climb(flame, (action == ACTION_UP) == flame->graph.root_at_bottom, 1);
    else if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        *target = climb(flame, (action == ACTION_PAGE_UP) == flame->graph.root_at_bottom, page);
    else if (action == ACTION_FIRST || action == ACTION_LAST)
        *target = climb(flame, action == ACTION_LAST, UINT32_MAX);
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        *target = neighbour(flame, action == ACTION_RIGHT);
    else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH)
        *target = next_match(flame, query, action == ACTION_NEXT_MATCH);
    else
        return false;
    return true;
}

static bool act(void *state, Explorer *explorer, Action action)
{
    Flame *flame = state;
    TreeNode *target = NULL;
    if (find_target(flame, explorer->query, action, &target)) {
        if (target)
            select_node(flame, explorer->query, target);
    } else if (action == ACTION_ENTER) {
        select_node(flame, explorer->query, flame->graph.selected);
        if (flame->graph.selected->level > zoom_level(flame))
            VECTOR_PUSH(&flame->zooms, flame->graph.selected->level);
    } else if (action == ACTION_ESCAPE && flame->zooms.count) {
        flame->zooms.count--;
    } else if (action == ACTION_ESCAPE && flame_graph_widest(&flame->graph, 0)->level) {
        select_node(flame, explorer->query, flame_graph_widest(&flame->graph, 0)->parent);
    } else if (action == ACTION_INVERT) {
        flame->graph.root_at_bottom = !flame->graph.root_at_bottom;
    } else {
        return false;
    }
    return true;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    Flame *flame = state;
    TreeNode *node = flame_graph_node_at(&flame->graph, y, x);
    if (!node)
        return CLICK_MISSED;
    if (node == flame->graph.selected)
        return CLICK_REPEATED;
    select_node(flame, explorer->query, node);
    return CLICK_SELECTED;
}

static Key subject(const void *state, const Explorer *explorer)
{
    const TreeNode *node = ((const Flame *)state)->graph.selected;
    return node->level ? explorer->query->items.items[node->item].function_key : 0;
}

static void deinit(void *state)
{
    Flame *flame = state;
    tree_destroy(flame->graph.tree);
    VECTOR_FREE(&flame->trail);
    VECTOR_FREE(&flame->zooms);
    VECTOR_FREE(&flame->graph.boxes);
    free(flame->graph.matches);
}

const View flame_view = {
    .name = "Flame",
    .state_size = sizeof(Flame),
    .update = update,
    .draw = draw,
    .act = act,
    .click = click,
    .deinit = deinit,
    .subject = subject,
};
