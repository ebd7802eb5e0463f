/* Sorting rows by numbers that were worked out beforehand, so that a comparison touches nothing else. */
#pragma once

#include "query/query.h"

#define ORDER_OF(left, right) (((left) > (right)) - ((left) < (right)))

typedef struct {
    uint64_t first, second; /* higher comes first */
    uint64_t tie;           /* lower comes first; compared last, so it must tell any two rows apart */
    uint32_t row;
} Rank;

typedef VECTOR(Rank) Ranks;

void order_ranks(Ranks *ranks);

/* Sorts the ranks, and equally hot rows in the order that `compare` gives them, by name. That is slow, so a
 * hurried query does it for the first few thousand such rows only, and leaves the rest by `tie`. */
typedef int (*RowComparison)(const void *left, const void *right, const Item *items);

void order_by_heat(Ranks *ranks, const void *rows, size_t row_size, RowComparison compare,
                   const Query *query);

/* For putting a table of any size in the order of `compare`, which must go first by the text that each rank
 * was made of. A rank holds the start of that text, and `compare` sees only the rows that start alike. */
Rank order_rank_of_text(const char *text, uint32_t row);
void order_by_name(Ranks *ranks, const void *rows, size_t row_size, RowComparison compare,
                   const Query *query);

/* Puts the rows in the order of sorted ranks, and frees the ranks. */
void order_arrange(void *rows, size_t row_size, Ranks *ranks);

/* order_ranks, then order_arrange. */
void order_rows(void *rows, size_t row_size, Ranks *ranks);

/* How hot a row is or, against a baseline, how much its share has changed. */
uint64_t order_weight(const Query *query, uint64_t count, uint64_t baseline);

/* By label, then module and line, then paths. */
int order_compare_items(const Item *left, const Item *right);
