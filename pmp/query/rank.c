#include "query/rank.h"

#include <string.h>

#include "base/alloc.h"
#include "query/order.h"
#include "query/shape.h"

static int compare_paths(const void *left_path, const void *right_path, const Item *items)
{
    const Path *left = left_path, *right = right_path;
    for (uint32_t i = 0; i < left->depth && i < right->depth; i++) {
        const Item *left_item = &items[left->items[i]], *right_item = &items[right->items[i]];
        if (left_item->label_key != right_item->label_key)
            return strcmp(left_item->label, right_item->label);
    }
    return ORDER_OF(left->depth, right->depth);
}

static void sort_paths(const Query *query, const Path *paths, size_t count, StackRows *rows)
{
    Ranks ranks = {0};
    VECTOR_RESERVE(&ranks, count);
    for (uint32_t i = 0; i < count; i++) {
        const Tally *tally = &paths[i].tally;
        VECTOR_PUSH(&ranks, (Rank){order_weight(query, tally->count, tally->baseline), tally->count,
                                   paths[i].label_key, i});
    }
    order_by_heat(&ranks, paths, sizeof *paths, compare_paths, query);
    VECTOR_RESERVE(rows, count);
    rows->count = count;
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) {
            const Path *soon = &paths[ranks.items[i + PREFETCH_DISTANCE].row];
            __builtin_prefetch(soon);
            __builtin_prefetch(&soon->tally.baseline);
        }
        rows->items[i] = paths[ranks.items[i].row];
    }
    VECTOR_FREE(&ranks);
}

void rank_stacks(const Query *query, StackRows *rows)
{
    if (!query->cache->shapes_read_alike) {
        sort_paths(query, query->paths.items, query->paths.count, rows);
        return;
    }
    StackRows collapsed = {0};
    Map places = {0};
    VECTOR_FOR_EACH (path, &query->paths) {
        uint64_t *place = map_insert(&places, path->label_key);
        if (*place) {
            tally_add(&collapsed.items[*place - 1].tally, &path->tally);
        } else {
            VECTOR_PUSH(&collapsed, *path);
            *place = collapsed.count;
        }
    }
    map_deinit(&places);
    sort_paths(query, collapsed.items, collapsed.count, rows);
    VECTOR_FREE(&collapsed);
}

static int compare_heat(const void *left_path, const void *right_path, void *context)
{
    const Query *query = context;
    const Tally *left = &((const Path *)left_path)->tally, *right = &((const Path *)right_path)->tally;
    int order = ORDER_OF(order_weight(query, right->count, right->baseline),
                         order_weight(query, left->count, left->baseline));
    order = order ? order : ORDER_OF(right->count, left->count);
    return order ? order : compare_paths(left_path, right_path, query->items.items);
}

/* Most paths are turned away by one comparison with the last of the best so far. */
size_t rank_top_stacks(const Query *query, size_t top, StackRows *rows)
{
    if (!top || top > query->paths.count / 4 || query->cache->shapes_read_alike) {
        rank_stacks(query, rows);
        size_t count = rows->count;
        rows->count = top && top < count ? top : count;
        return count;
    }
    rows->count = 0;
    for (size_t i = 0; i < query->paths.count; i++) {
        const Path *path = &query->paths.items[i];
        if (i < 2 * top || compare_heat(path, &rows->items[top - 1], (void *)query) < 0)
            VECTOR_PUSH(rows, *path);
        if (rows->count < 2 * top && i + 1 < query->paths.count)
            continue;
        qsort_r(rows->items, rows->count, sizeof *path, compare_heat, (void *)query);
        rows->count = top;
    }
    return query->paths.count;
}

static int compare_functions(const void *left_row, const void *right_row, const Item *items)
{
    const FunctionRow *left = left_row, *right = right_row;
    int order = order_compare_items(&items[left->item], &items[right->item]);
    return order || left->group == NO_ID ? order
                                         : order_compare_items(&items[left->group], &items[right->group]);
}

static void sort_by_name(const Query *query, FunctionRows *rows)
{
    Ranks ranks = {0};
    VECTOR_RESERVE(&ranks, rows->count);
    VECTOR_FOR_EACH (row, rows)
        VECTOR_PUSH(&ranks,
                    order_rank_of_text(query->items.items[row->item].function_label, (uint32_t)ranks.count));
    order_by_name(&ranks, rows->items, sizeof *rows->items, compare_functions, query);
    order_arrange(rows->items, sizeof *rows->items, &ranks);
}

static void sort_function_rows(const Query *query, RowOrder order, FunctionRows *rows)
{
    if (order == ORDER_NAME) {
        sort_by_name(query, rows);
        return;
    }
    Ranks ranks = {0};
    VECTOR_RESERVE(&ranks, rows->count);
    VECTOR_FOR_EACH (row, rows) {
        uint64_t self = order_weight(query, row->self.count, row->self.baseline);
        uint64_t total = order_weight(query, row->total, row->baseline_total);
        Key key = query->items.items[row->item].key;
        if (row->group != NO_ID)
            key = key_extend(key, query->items.items[row->group].key);
        VECTOR_PUSH(&ranks, (Rank){order == ORDER_SELF ? self : total, order == ORDER_SELF ? total : self,
                                   key, (uint32_t)ranks.count});
    }
    order_by_heat(&ranks, rows->items, sizeof *rows->items, compare_functions, query);
    order_arrange(rows->items, sizeof *rows->items, &ranks);
}

/* Sums by item. `seen_on` makes a path count once for an item, however often the item is on it. */
typedef struct {
    uint64_t total, baseline_total;
    const Path *seen_on;
    uint32_t row; /* index + 1, or 0 */
} Sum;

typedef struct {
    Sum *by_item;
    FunctionRows *rows;
    size_t first_open; /* the rows from here on still lack their totals */
} Sums;

static Sums sums_start(const Query *query, FunctionRows *rows)
{
    rows->count = 0;
    return (Sums){.by_item = xcalloc(query->items.count, sizeof(Sum)), .rows = rows};
}

static inline void sums_add(Sums *sums, ItemId item, const Path *path)
{
    Sum *sum = &sums->by_item[item];
    if (sum->seen_on == path)
        return;
    sum->seen_on = path;
    sum->total += path->tally.count;
    sum->baseline_total += path->tally.baseline;
    if (!sum->row) {
        VECTOR_PUSH(sums->rows, (FunctionRow){.item = item});
        sum->row = (uint32_t)sums->rows->count;
    }
}

/* Completes the open rows, and starts again from 0. */
static void sums_close(Sums *sums, ItemId group)
{
    for (; sums->first_open < sums->rows->count; sums->first_open++) {
        FunctionRow *row = &sums->rows->items[sums->first_open];
        Sum *sum = &sums->by_item[row->item];
        row->group = group;
        row->total = sum->total;
        row->baseline_total = sum->baseline_total;
        *sum = (Sum){0};
    }
}

/* `owners`, if not NULL, maps each item to the one that it counts for. */
static void sum_path(Sums *sums, const Path *path, const ItemId *owners)
{
    for (uint32_t i = 0; i < path->own_depth; i++)
        sums_add(sums, owners ? owners[path->items[i]] : path->items[i], path);
    const Sum *leaf = &sums->by_item[owners ? owners[path->items[0]] : path->items[0]];
    tally_add(&sums->rows->items[leaf->row - 1].self, &path->tally);
}

static void sum_by_group(const Query *query, Sums *sums)
{
    const Path *paths = query->paths.items;
    Ranks ranks = {0};
    for (uint32_t i = 0; i < query->paths.count; i++)
        VECTOR_PUSH(&ranks, (Rank){.first = paths[i].group, .tie = i, .row = i});
    order_ranks(&ranks);
    VECTOR_FOR_EACH (rank, &ranks) {
        sum_path(sums, &paths[rank->row], NULL);
        if (rank + 1 == ranks.items + ranks.count || rank[1].first != rank->first)
            sums_close(sums, paths[rank->row].group);
    }
    VECTOR_FREE(&ranks);
}

static void sum_all(const Query *query, Sums *sums, bool by_module)
{
    ItemId *owners = by_module ? xcalloc(query->items.count, sizeof *owners) : NULL;
    for (size_t id = 0; owners && id < query->items.count; id++)
        owners[id] = query->cache->facts.items[id].library;
    VECTOR_FOR_EACH (path, &query->paths)
        sum_path(sums, path, owners);
    sums_close(sums, NO_ID);
    free(owners);
}

void rank_functions(const Query *query, RowKind kind, RowOrder order, FunctionRows *rows)
{
    Sums sums = sums_start(query, rows);
    if (kind == ROWS_PROCESSES) {
        VECTOR_FOR_EACH (process, &query->cache->processes)
            VECTOR_PUSH(rows, (FunctionRow){process->item, NO_ID, process->tally, process->tally.count,
                                            process->tally.baseline});
    } else if (kind == ROWS_SPLIT_FUNCTIONS) {
        sum_by_group(query, &sums);
    } else {
        sum_all(query, &sums, kind == ROWS_MODULES);
    }
    free(sums.by_item);
    sort_function_rows(query, order, rows);
}

void rank_neighbours(const Query *query, Key key, Direction direction, FunctionRows *rows)
{
    Sums sums = sums_start(query, rows);
    bool *inside = items_inside(query, key);
    ItemId subject = query_find_item(query, key);
    bool is_module = subject != NO_ID && query->items.items[subject].module_key == key;
    VECTOR_FOR_EACH (path, &query->paths) {
        const ItemId *own = path->items + (direction == CALLEES),
                     *other = path->items + (direction == CALLERS);
        for (uint32_t i = 0; i + 1 < path->depth; i++)
            if (inside[own[i]] && !(is_module && inside[other[i]]))
                sums_add(&sums, other[i], path);
    }
    sums_close(&sums, NO_ID);
    free(inside);
    free(sums.by_item);
    sort_function_rows(query, ORDER_TOTAL, rows);
}

static int compare_edges(const void *left_edge, const void *right_edge, const Item *items)
{
    const CallEdge *left = left_edge, *right = right_edge;
    return order_compare_items(&items[left->neighbour], &items[right->neighbour]);
}

static void sort_edges(const Query *query, CallEdges *edges)
{
    Ranks ranks = {0};
    VECTOR_FOR_EACH (edge, edges)
        VECTOR_PUSH(&ranks, (Rank){order_weight(query, edge->total, edge->baseline_total), edge->total,
                                   query->items.items[edge->neighbour].key, (uint32_t)ranks.count});
    order_by_heat(&ranks, edges->items, sizeof *edges->items, compare_edges, query);
    order_arrange(edges->items, sizeof *edges->items, &ranks);
}

void rank_edges(const Query *query, const Visits *visits, ItemId item, Direction direction, CallEdges *edges)
{
    Map places = {0}; /* from a neighbour to its edge's index + 1 */
    size_t count = 0;
    const Visit *first = visits_of(visits, item, &count);
    edges->count = 0;
    for (const Visit *visit = first; visit < first + count; visit++) {
        const Path *path = &query->paths.items[visit->path];
        if (visit->position == (direction == CALLERS ? path->depth - 1 : 0))
            continue;
        ItemId neighbour = path->items[direction == CALLERS ? visit->position + 1 : visit->position - 1];
        uint64_t *place = map_insert(&places, neighbour);
        if (!*place) {
            VECTOR_PUSH(edges, (CallEdge){.neighbour = neighbour, .seen_on = NO_ID});
            *place = edges->count;
        }
        CallEdge *edge = &edges->items[*place - 1];
        if (edge->seen_on == visit->path)
            continue;
        edge->seen_on = visit->path;
        edge->total += path->tally.count;
        edge->baseline_total += path->tally.baseline;
    }
    map_deinit(&places);
    sort_edges(query, edges);
}

/* A counting sort. Each item's run is filled from its end, which leaves `starts` at its start. */
Visits visits_index(const Query *query, const bool *wanted)
{
    size_t *starts = xcalloc(query->items.count + 1, sizeof *starts);
    VECTOR_FOR_EACH (path, &query->paths)
        for (uint32_t i = 0; i < path->depth; i++)
            starts[path->items[i]] += !wanted || wanted[path->items[i]];
    for (size_t id = 0; id < query->items.count; id++)
        starts[id + 1] += starts[id];
    Visit *all = xreallocarray(NULL, starts[query->items.count], sizeof *all);
    for (uint32_t index = (uint32_t)query->paths.count; index--;) {
        const Path *path = &query->paths.items[index];
        for (uint32_t i = 0; i < path->depth; i++)
            if (!wanted || wanted[path->items[i]])
                all[--starts[path->items[i]]] = (Visit){index, i};
    }
    return (Visits){all, starts};
}

void visits_deinit(Visits *visits)
{
    free(visits->all);
    free(visits->starts);
}
