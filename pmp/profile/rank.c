#include "profile/rank.h"

#include "base/alloc.h"
#include "profile/order.h"
#include "profile/shape.h"

/* Usually no two items share a label, and then no two paths read the same. */
static bool labels_are_shared(const Query *query)
{
    Map labels = {0};
    bool shared = false;
    VECTOR_FOR_EACH (item, &query->items) {
        bool is_library = item->key == item->module_key && *item->module;
        if (!is_library && (*map_insert(&labels, item->label_key))++) {
            shared = true;
            break;
        }
    }
    map_deinit(&labels);
    return shared;
}

static void collapse_by_label(const Query *query, StackRows *rows)
{
    bool shared = labels_are_shared(query);
    Map places = {0};
    rows->count = 0;
    VECTOR_RESERVE(rows, query->paths.count);
    VECTOR_FOR_EACH (path, &query->paths) {
        uint64_t unshared = 0, *place = shared ? map_insert(&places, path->label_key) : &unshared;
        if (*place) {
            tally_add(&rows->items[*place - 1].tally, &path->tally);
        } else {
            VECTOR_PUSH(rows, *path);
            *place = rows->count;
        }
    }
    map_deinit(&places);
}

void rank_stacks(const Query *query, StackRows *rows)
{
    collapse_by_label(query, rows);
    Ranks ranks = {0};
    VECTOR_RESERVE(&ranks, rows->count);
    VECTOR_FOR_EACH (row, rows) {
        uint64_t second =
            query->baseline ? row->tally.count : order_text(query->items.items[row->items[0]].label);
        VECTOR_PUSH(&ranks, (Rank){order_weight(query, row->tally.count, row->tally.baseline), second,
                                   row->label_key, (uint32_t)ranks.count});
    }
    order_rows(rows->items, sizeof *rows->items, &ranks);
}

typedef struct {
    const Query *query;
    RowOrder order;
} Ordering;

static uint64_t row_weight(const Query *query, const FunctionRow *row, bool self)
{
    return self ? order_weight(query, row->self.count, row->self.baseline)
                : order_weight(query, row->total, row->baseline_total);
}

static int compare_function_rows(const void *left_row, const void *right_row, void *context)
{
    const FunctionRow *left = left_row, *right = right_row;
    const Ordering *ordering = context;
    const Query *query = ordering->query;
    bool self = ordering->order == ORDER_SELF;
    int order = 0;
    if (ordering->order != ORDER_NAME) {
        order = ORDER_OF(row_weight(query, right, self), row_weight(query, left, self));
        if (!order)
            order = ORDER_OF(row_weight(query, right, !self), row_weight(query, left, !self));
        if (!order)
            order = ORDER_OF(right->total, left->total);
    }
    const Item *items = query->items.items;
    if (!order)
        order = order_compare_items(&items[left->item], &items[right->item]);
    return order || left->group == NO_ID ? order
                                         : order_compare_items(&items[left->group], &items[right->group]);
}

static void sort_function_rows(const Query *query, RowOrder order, FunctionRows *rows)
{
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_function_rows,
                &(Ordering){query, order});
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
    uint32_t *order = xcalloc(query->paths.count, sizeof *order);
    Ranks ranks = {0};
    for (uint32_t i = 0; i < query->paths.count; i++) {
        order[i] = i;
        VECTOR_PUSH(&ranks, (Rank){.first = query->paths.items[i].group, .tie = i, .row = i});
    }
    order_rows(order, sizeof *order, &ranks);
    for (size_t i = 0; i < query->paths.count; i++) {
        const Path *path = &query->paths.items[order[i]];
        sum_path(sums, path, NULL);
        if (i + 1 == query->paths.count || query->paths.items[order[i + 1]].group != path->group)
            sums_close(sums, path->group);
    }
    free(order);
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

static void sort_edges(const Query *query, CallEdges *edges)
{
    Ranks ranks = {0};
    const Item *items = query->items.items;
    VECTOR_FOR_EACH (edge, edges)
        VECTOR_PUSH(&ranks, (Rank){order_weight(query, edge->total, edge->baseline_total), edge->total,
                                   key_extend(items[edge->caller].key, items[edge->callee].key),
                                   (uint32_t)ranks.count});
    order_rows(edges->items, sizeof *edges->items, &ranks);
}

void rank_edges(const Query *query, const bool *wanted, CallEdges *edges)
{
    Map places = {0}; /* from caller and callee to the last path that had them, and the edge's index */
    edges->count = 0;
    for (uint64_t number = 1; number <= query->paths.count; number++) {
        const Path *path = &query->paths.items[number - 1];
        for (uint32_t i = 0; i + 1 < path->depth; i++) {
            ItemId callee = path->items[i], caller = path->items[i + 1];
            if (wanted && !wanted[callee] && !wanted[caller])
                continue;
            uint64_t *place = map_insert(&places, (uint64_t)caller << 32 | callee);
            if (*place >> 32 == number)
                continue;
            uint32_t index = (uint32_t)(*place ? *place : edges->count);
            if (!*place)
                VECTOR_PUSH(edges, (CallEdge){.caller = caller, .callee = callee});
            *place = number << 32 | index;
            edges->items[index].total += path->tally.count;
            edges->items[index].baseline_total += path->tally.baseline;
        }
    }
    map_deinit(&places);
    sort_edges(query, edges);
}
