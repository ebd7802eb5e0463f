#include "query/stalls.h"

#include "query/causes.h"
#include "query/order.h"
#include "query/shape.h"

static int compare_rows(const void *left_row, const void *right_row)
{
    const Stall *left = &((const StallRow *)left_row)->stall, *right = &((const StallRow *)right_row)->stall;
    return left->time.start != right->time.start ? ORDER_OF(left->time.start, right->time.start)
                                                 : ORDER_OF(left->tid, right->tid);
}

StallRow stalls_describe(Query *query, const Stall *stall)
{
    Side *side = &query->cache->sides[PROFILE_SIDE];
    StallRow row = {.stall = *stall, .function = ""};
    if (stall->function != NO_ID) {
        ItemId item = items_for_function(query, side, stall->function);
        row.function = query->items.items[item].label;
    }
    row.holder = causes_holder_of(query, &stall->key, &row.is_inferred).label;
    ItemIds stack = {0};
    row.is_selected = shape_stack(query, side, &stall->key, &stack);
    VECTOR_FREE(&stack);
    return row;
}

StallRows stalls_list(Query *query)
{
    Side *side = &query->cache->sides[PROFILE_SIDE];
    TimeSpan range = query->window.time;
    StallRows rows = {0};
    /* Only threads stall, but that holds up all of a loop's tasks. */
    const Selection *selection = &query->cache->selection;
    bool admits_all = selection->tasks && !query->cache->filter.thread && !selection->only_thread &&
                      !selection->only_process;
    VECTOR_FOR_EACH (stall, &query->profile->stalls)
        if ((admits_all || side->threads.items[stall->key.thread].admitted) &&
            stall->time.start < range.end && stall->time.end > range.start)
            VECTOR_PUSH(&rows, stalls_describe(query, stall));
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, compare_rows);
    return rows;
}

void stalls_stack(Query *query, const Stall *stall, ItemIds *stack)
{
    stack->count = 0;
    shape_stack(query, &query->cache->sides[PROFILE_SIDE], &stall->key, stack);
}
