#include "profile/order.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "profile/share.h"

static inline bool comes_before(const Rank *left, const Rank *right)
{
    if (left->first != right->first)
        return left->first > right->first;
    if (left->second != right->second)
        return left->second > right->second;
    return left->tie < right->tie;
}

static int compare_ranks(const void *left, const void *right)
{
    return comes_before(left, right) ? -1 : comes_before(right, left);
}

void order_rows(void *rows, size_t row_size, Ranks *ranks)
{
    if (ranks->count)
        qsort(ranks->items, ranks->count, sizeof(Rank), compare_ranks);
    /* Each cycle of the permutation is rotated in place, so that a large table is never held twice. */
    char *bytes = rows, *held = xmalloc(row_size);
    for (size_t start = 0; start < ranks->count; start++) {
        size_t place = start;
        memcpy(held, bytes + start * row_size, row_size);
        while (ranks->items[place].row != place) {
            size_t from = ranks->items[place].row;
            memcpy(bytes + place * row_size, from == start ? held : bytes + from * row_size, row_size);
            ranks->items[place].row = (uint32_t)place;
            place = from;
        }
    }
    free(held);
    VECTOR_FREE(ranks);
}

uint64_t order_weight(const Query *query, uint64_t count, uint64_t baseline)
{
    if (!query->baseline)
        return count;
    double change = share_percent(count, query->total.count) - share_percent(baseline, query->total.baseline);
    return (uint64_t)llround(fabs(change) * 1e9);
}

uint64_t order_text(const char *text)
{
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | (*text ? (uint8_t)*text++ : 0);
    return ~number;
}

int order_compare_items(const Item *left, const Item *right)
{
    int order = strcmp(left->function_label, right->function_label);
    if (!order)
        order = strcmp(left->module_label, right->module_label);
    if (!order)
        order = ORDER_OF(left->line, right->line);
    return order ? order : ORDER_OF(left->key, right->key);
}
