/* A flame graph: each box is as wide as its share, and the hottest callee comes first. */
#include <math.h>

#include "profile/share.h"
#include "profile/tree.h"
#include "tui/cells.h"
#include "tui/search.h"
#include "tui/view.h"

typedef struct {
    TreeNode *node;
    double start; /* in columns */
    int x, width;
    bool second_shade;
    size_t thin; /* if not 0, the box stands for that many siblings from `node` on, each too thin to draw */
} Box;

typedef struct {
    Tree *tree;
    uint64_t generation;
    VECTOR(Key) trail; /* the items from below the root to the selected box */
    TreeNode *selected;
    VECTOR(uint32_t) zooms; /* the levels on the trail that were zoomed to, latest last */
    bool root_at_bottom;
    bool *matches;
    uint64_t matched;

    /* As last drawn. */
    VECTOR(Box) boxes; /* level by level, from left to right */
    Rect area;
    uint32_t first_level;
} Flame;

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
    while (flame->zooms.count && flame->zooms.items[flame->zooms.count - 1] > shared)
        flame->zooms.count--;
    flame->trail.count = node->level;
    flame->selected = node;
}

/* The trail itself is kept, so that the selection returns to a box that was gone for a while. */
static TreeNode *follow_trail(Flame *flame, const Query *query)
{
    TreeNode *node = tree_root(flame->tree);
    VECTOR_FOR_EACH (key, &flame->trail) {
        size_t count = 0, i = 0;
        TreeNode *children = tree_children(flame->tree, node, &count);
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
        tree_destroy(flame->tree);
        flame->tree = tree_create(query, 0);
        flame->selected = follow_trail(flame, query);
        flame->boxes.count = 0;
    }
    flame->generation = explorer->generation;
    free(flame->matches);
    flame->matches = search_items(explorer->search, query);
    flame->matched = 0;
    VECTOR_FOR_EACH (path, &query->paths)
        if (flame->matches && search_matches_stack(flame->matches, path->items, path->depth))
            flame->matched += path->tally.count;
}

static TreeNode *ancestor_at(TreeNode *node, uint32_t level)
{
    while (node->level > level)
        node = node->parent;
    return node;
}

/* The box that fills the width: the one zoomed to, or one further in if the selection would be too thin. */
static TreeNode *widest_node(const Flame *flame)
{
    uint32_t level = flame->zooms.count ? flame->zooms.items[flame->zooms.count - 1] : 0;
    double most = (double)flame->selected->total.count * flame->area.width;
    TreeNode *node = flame->selected;
    while (node->level > level && (double)node->parent->total.count <= most)
        node = node->parent;
    return node;
}

static void add_box(Flame *flame, TreeNode *node, double start, double width, size_t thin)
{
    const Box *left = &flame->boxes.items[flame->boxes.count - 1];
    bool shade = left->node->level == node->level ? !left->second_shade : node->level % 2;
    int x = (int)lround(start);
    VECTOR_PUSH(&flame->boxes, (Box){node, start, x, larger(1, (int)lround(start + width) - x), shade, thin});
}

static void add_children(Flame *flame, size_t parent_index, double columns_per_sample)
{
    /* Just under 1, so that rounding drops no box of exactly one column. */
    static const double least_width = 1 - 1e-9;
    Box parent = flame->boxes.items[parent_index];
    size_t count = 0, thin = 0;
    if (parent.thin)
        return;
    TreeNode *children = tree_children(flame->tree, parent.node, &count);
    double start = parent.start, thin_width = 0;
    for (size_t i = 0; i < count; i++) {
        double width = (double)children[i].total.count * columns_per_sample;
        if (!children[i].total.count) {
            count = i;
        } else if (width < least_width) {
            thin++;
            thin_width += width;
        } else {
            add_box(flame, &children[i], start, width, 0);
            start += width;
        }
    }
    if (thin_width >= least_width)
        add_box(flame, &children[count - thin], start, thin_width, thin);
}

static void lay_out(Flame *flame, Explorer *explorer)
{
    TreeNode *widest = widest_node(flame);
    uint32_t height = (uint32_t)flame->area.height, level = flame->selected->level;
    /* Some rows of callees stay in view past the selection. */
    if (level + height / 2 >= flame->first_level + height)
        flame->first_level = level + height / 2 + 1 - height;
    if (flame->first_level + height / 4 > level)
        flame->first_level = level > height / 4 ? level - height / 4 : 0;
    flame->boxes.count = 0;
    for (uint32_t above = 0; above <= widest->level; above++)
        VECTOR_PUSH(&flame->boxes,
                    (Box){ancestor_at(widest, above), .width = flame->area.width, .second_shade = above % 2});
    double columns_per_sample = flame->area.width / fmax(1, (double)widest->total.count);
    for (size_t i = widest->level; i < flame->boxes.count && !explorer_is_late(explorer); i++)
        if (flame->boxes.items[i].node->level + 1 < flame->first_level + height)
            add_children(flame, i, columns_per_sample);
    uint32_t levels = flame->boxes.items[flame->boxes.count - 1].node->level + 1;
    if (levels < flame->first_level + height && !explorer->unfinished)
        flame->first_level = levels > height ? levels - height : 0;
}

static int row_of(const Flame *flame, const TreeNode *node)
{
    int row = (int)node->level - (int)flame->first_level;
    return flame->root_at_bottom ? flame->area.height - 1 - row : row;
}

static bool is_match(const Flame *flame, const TreeNode *node)
{
    return flame->matches && node->level && flame->matches[node->item];
}

static Style box_style(const Flame *flame, const Query *query, const Box *box)
{
    const TreeNode *node = box->node;
    if (is_match(flame, node))
        return STYLE_BOX_MATCH;
    Style style = STYLE_BOX_NATIVE;
    Style language =
        node->level ? theme_language_style(query->items.items[node->item].language) : STYLE_FAINT;
    if (query->baseline) {
        Change change = share_change(query, node->total.count, node->total.baseline);
        style = change.after > change.before ? STYLE_BOX_GREW : STYLE_BOX_SHRANK;
        if (change.within_noise || change.after == change.before)
            style = STYLE_BOX_NEUTRAL;
    } else if (language == STYLE_FAINT || flame->matches) {
        style = STYLE_BOX_NEUTRAL;
    } else if (language != STYLE_PLAIN) {
        style = language == STYLE_SCRIPT ? STYLE_BOX_SCRIPT : STYLE_BOX_KERNEL;
    } else if (node->total.states[STATE_WAITING] + node->total.states[STATE_DISK] > node->total.count / 2) {
        style = STYLE_BOX_WAITING;
    }
    return style + box->second_shade;
}

static const char *label_of(const Query *query, const TreeNode *node)
{
    return node->level ? query->items.items[node->item].label : "all";
}

static void draw_box(const Flame *flame, const Query *query, const Box *box)
{
    const TreeNode *node = box->node;
    Style style = box_style(flame, query, box);
    Pen line = pen_at(flame->area, row_of(flame, node));
    pen_take(&line, box->x);
    Pen pen = pen_take(&line, box->width);
    if (box->thin) {
        char text[64];
        snprintf(text, sizeof text, "%s%s more", theme_glyph(GLYPH_ELLIPSIS), figure_count(box->thin).text);
        pen_text(&pen, STYLE_FAINT, draw_width(text) <= pen_room(&pen) ? text : theme_glyph(GLYPH_ELLIPSIS));
        return;
    }
    pen.selected = node == flame->selected;
    pen_text(&pen, style,
             pen.selected            ? theme_glyph(GLYPH_CURSOR)
             : is_match(flame, node) ? "*"
                                     : theme_glyph(GLYPH_BOX_EDGE));
    if (pen_room(&pen) > 1)
        pen_text(&pen, style, label_of(query, node));
    char figure[64];
    Change change = share_change(query, node->total.count, node->total.baseline);
    if (query->baseline)
        snprintf(figure, sizeof figure, " %s%+.1f", change.within_noise ? "~" : "",
                 change.after - change.before);
    else
        snprintf(figure, sizeof figure, " %s", figure_share(node->total.count, query->total.count).text);
    if (draw_width(figure) <= pen_room(&pen))
        pen_text(&pen, style, figure);
    pen_fill(&pen, style, theme_has_colour() ? " " : theme_glyph(GLYPH_RULE));
}

static void draw_details(const Flame *flame, const Query *query, Rect area)
{
    const TreeNode *node = flame->selected;
    char text[BREAKDOWN_SIZE + 64], breakdown[BREAKDOWN_SIZE];
    Pen heading = pen_at(area, 0), pen = pen_at(area, 1);
    if (flame->matches) {
        snprintf(text, sizeof text, " * matches %s", figure_share(flame->matched, query->total.count).text);
        Pen right = pen_take_right(&heading, draw_width(text));
        pen_text(&right, STYLE_ALERT, text);
    }
    pen_heading(&heading, STYLE_STRONG, label_of(query, node));
    cells_breakdown(&node->total, breakdown);
    pen_format(&pen, STYLE_PLAIN, "  total %s", figure_share(node->total.count, query->total.count).text);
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
    flame->area = area;
    lay_out(flame, explorer);
    VECTOR_FOR_EACH (box, &flame->boxes)
        draw_box(flame, explorer->query, box);
}

static TreeNode *first_child(Flame *flame, TreeNode *node)
{
    size_t count = 0;
    TreeNode *children = tree_children(flame->tree, node, &count);
    return count && children->total.count ? children : NULL;
}

static size_t selected_box(const Flame *flame)
{
    size_t index = 0;
    while (index < flame->boxes.count && flame->boxes.items[index].node != flame->selected)
        index++;
    return index;
}

/* The next sibling, however thin, or else the next box in the row. */
static TreeNode *neighbour(Flame *flame, bool right)
{
    TreeNode *node = flame->selected;
    size_t count = 0, index = selected_box(flame);
    TreeNode *siblings = node->level ? tree_children(flame->tree, node->parent, &count) : node;
    if (right ? node + 1 < siblings + count && node[1].total.count : node > siblings)
        return right ? node + 1 : node - 1;
    if (index == flame->boxes.count || (right ? index + 1 == flame->boxes.count : !index))
        return NULL;
    TreeNode *beside = flame->boxes.items[right ? index + 1 : index - 1].node;
    return beside->level == node->level ? beside : NULL;
}

/* The outermost match on the hottest stack that has one. */
static TreeNode *hottest_match(Flame *flame, const Query *query)
{
    const Path *hottest = NULL;
    VECTOR_FOR_EACH (path, &query->paths)
        if (path->tally.count > (hottest ? hottest->tally.count : 0) &&
            search_matches_stack(flame->matches, path->items, path->depth))
            hottest = path;
    TreeNode *node = hottest ? tree_root(flame->tree) : NULL;
    while (node && !is_match(flame, node)) {
        size_t count = 0;
        ItemId item = hottest->items[hottest->depth - 1 - node->level];
        for (node = tree_children(flame->tree, node, &count); node->item != item;)
            node++;
    }
    return node;
}

static TreeNode *next_match(Flame *flame, const Query *query, bool forward)
{
    size_t count = flame->boxes.count, index = selected_box(flame);
    if (!flame->matches)
        return NULL;
    for (size_t i = 1; i < count; i++) {
        TreeNode *node = flame->boxes.items[(index + (forward ? i : count - i)) % count].node;
        if (is_match(flame, node))
            return node;
    }
    return hottest_match(flame, query);
}

static TreeNode *climb(Flame *flame, bool towards_leaves, uint32_t levels)
{
    TreeNode *node = flame->selected;
    if (!towards_leaves)
        return ancestor_at(node, node->level > levels ? node->level - levels : 0);
    for (TreeNode *child = NULL; levels && (child = first_child(flame, node)); levels--)
        node = child;
    return node;
}

/* Returns whether `action` is a movement. `target` is NULL if there is nowhere to go. */
static bool find_target(Flame *flame, const Query *query, Action action, TreeNode **target)
{
    uint32_t page = (uint32_t)larger(1, flame->area.height - 1);
    if (action == ACTION_UP || action == ACTION_DOWN)
        *target = climb(flame, (action == ACTION_UP) == flame->root_at_bottom, 1);
    else if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        *target = climb(flame, (action == ACTION_PAGE_UP) == flame->root_at_bottom, page);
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
        select_node(flame, explorer->query, flame->selected);
        if (flame->selected->level > (flame->zooms.count ? flame->zooms.items[flame->zooms.count - 1] : 0))
            VECTOR_PUSH(&flame->zooms, flame->selected->level);
    } else if (action == ACTION_ESCAPE && flame->zooms.count) {
        flame->zooms.count--;
    } else if (action == ACTION_ESCAPE && widest_node(flame)->level) {
        select_node(flame, explorer->query, widest_node(flame)->parent);
    } else if (action == ACTION_INVERT) {
        flame->root_at_bottom = !flame->root_at_bottom;
    } else {
        return false;
    }
    return true;
}

static Click click(void *state, Explorer *explorer, int y, int x)
{
    Flame *flame = state;
    if (!rect_contains(flame->area, y, x))
        return CLICK_MISSED;
    VECTOR_FOR_EACH (box, &flame->boxes) {
        Rect place = {flame->area.y + row_of(flame, box->node), flame->area.x + box->x, 1, box->width};
        if (!rect_contains(place, y, x))
            continue;
        if (box->node == flame->selected)
            return CLICK_REPEATED;
        select_node(flame, explorer->query, box->node);
        return CLICK_SELECTED;
    }
    return CLICK_MISSED;
}

static Key subject(const void *state, const Explorer *explorer)
{
    const TreeNode *node = ((const Flame *)state)->selected;
    return node->level ? explorer->query->items.items[node->item].function_key : 0;
}

static void deinit(void *state)
{
    Flame *flame = state;
    tree_destroy(flame->tree);
    VECTOR_FREE(&flame->trail);
    VECTOR_FREE(&flame->zooms);
    VECTOR_FREE(&flame->boxes);
    free(flame->matches);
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
