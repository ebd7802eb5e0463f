#include "query/order.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "query/share.h"

enum { RANK_WORDS = 3, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW = 24, MOST_BY_NAME = 4096 };

/* In every word, lower comes first. */
static inline uint64_t word_of(const Rank *rank, unsigned word)
{
    return word == 0 ? ~rank->first : word == 1 ? ~rank->second : rank->tie;
}

static inline bool comes_before(const Rank *left, const Rank *right)
{
    if (left->first != right->first)
        return left->first > right->first;
    if (left->second != right->second)
        return left->second > right->second;
    return left->tie < right->tie;
}

static void insertion_sort(Rank *ranks, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        Rank held = ranks[next];
        size_t place = next;
        for (; place && comes_before(&held, &ranks[place - 1]); place--)
            ranks[place] = ranks[place - 1];
        ranks[place] = held;
    }
}

static uint64_t differing_bits(const Rank *ranks, size_t count, unsigned word)
{
    uint64_t bits = 0, first = word_of(ranks, word);
    for (size_t i = 1; i < count; i++)
        bits |= word_of(&ranks[i], word) ^ first;
    return bits;
}

/* Ranks that agree in the words before `word`, and are still to be sorted. */
typedef struct {
    size_t start, count;
    unsigned word;
} Stretch;

typedef VECTOR(Stretch) Stretches;

/* One step of a radix sort, on the highest bits in which the stretch's ranks differ. */
static void split_stretch(Rank *all, Rank *spare, Stretch stretch, Stretches *stretches)
{
    Rank *ranks = all + stretch.start;
    uint64_t bits = 0;
    while (stretch.word < RANK_WORDS && !(bits = differing_bits(ranks, stretch.count, stretch.word)))
        stretch.word++;
    if (!bits)
        return;
    int length = 64 - __builtin_clzll(bits), shift = length > DIGIT_BITS ? length - DIGIT_BITS : 0;
    uint32_t ends[DIGITS + 1] = {0};
    for (size_t i = 0; i < stretch.count; i++)
        ends[(word_of(&ranks[i], stretch.word) >> shift) % DIGITS + 1]++;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        if (ends[digit + 1] > 1)
            VECTOR_PUSH(stretches, (Stretch){stretch.start + ends[digit], ends[digit + 1], stretch.word});
        ends[digit + 1] += ends[digit];
    }
    for (size_t i = 0; i < stretch.count; i++)
        spare[ends[(word_of(&ranks[i], stretch.word) >> shift) % DIGITS]++] = ranks[i];
    memcpy(ranks, spare, stretch.count * sizeof *ranks);
}

/* The live view sorts every row for each key, and qsort alone would take longer than a key may. */
void order_ranks(Ranks *ranks)
{
    if (ranks->count <= FEW) {
        insertion_sort(ranks->items, ranks->count);
        return;
    }
    Rank *spare = xreallocarray(NULL, ranks->count, sizeof *spare);
    Stretches stretches = {0};
    VECTOR_PUSH(&stretches, (Stretch){.count = ranks->count});
    while (stretches.count) {
        Stretch stretch = stretches.items[--stretches.count];
        if (stretch.count <= FEW)
            insertion_sort(ranks->items + stretch.start, stretch.count);
        else
            split_stretch(ranks->items, spare, stretch, &stretches);
    }
    VECTOR_FREE(&stretches);
    free(spare);
}

typedef struct {
    const char *rows;
    size_t row_size;
    RowComparison compare;
    const Item *items;
} Naming;

static int compare_by_name(const void *left_rank, const void *right_rank, void *context)
{
    const Rank *left = left_rank, *right = right_rank;
    const Naming *naming = context;
    int order = naming->compare(naming->rows + left->row * naming->row_size,
                                naming->rows + right->row * naming->row_size, naming->items);
    return order ? order : ORDER_OF(left->tie, right->tie);
}

static bool are_equally_hot(const Rank *left, const Rank *right)
{
    return left->first == right->first && left->second == right->second;
}

void order_by_heat(Ranks *ranks, const void *rows, size_t row_size, RowComparison compare, const Query *query)
{
    order_ranks(ranks);
    size_t allowance = query->hurried ? MOST_BY_NAME : ranks->count;
    for (size_t start = 0, end = 0; start < ranks->count; start = end) {
        while (++end < ranks->count && are_equally_hot(&ranks->items[start], &ranks->items[end]))
            continue;
        if (end - start > allowance)
            return;
        if (end - start == 1)
            continue;
        allowance -= end - start;
        qsort_r(ranks->items + start, end - start, sizeof(Rank), compare_by_name,
                &(Naming){rows, row_size, compare, query->items.items});
    }
}

Rank order_rank_of_text(const char *text, uint32_t row)
{
    uint64_t words[RANK_WORDS] = {0};
    memcpy(words, text, strnlen(text, sizeof words));
    return (Rank){~be64toh(words[0]), ~be64toh(words[1]), be64toh(words[2]), row};
}

void order_by_name(Ranks *ranks, const void *rows, size_t row_size, RowComparison compare, const Query *query)
{
    order_ranks(ranks);
    for (size_t start = 0, end = 0; start < ranks->count; start = end) {
        while (++end < ranks->count && !comes_before(&ranks->items[start], &ranks->items[end]))
            continue;
        if (end - start > 1)
            qsort_r(ranks->items + start, end - start, sizeof(Rank), compare_by_name,
                    &(Naming){rows, row_size, compare, query->items.items});
    }
}

void order_arrange(void *rows, size_t row_size, Ranks *ranks)
{
    if (ranks->count) {
        char *unsorted = memcpy(xreallocarray(NULL, ranks->count, row_size), rows, ranks->count * row_size);
        for (size_t i = 0; i < ranks->count; i++)
            memcpy((char *)rows + i * row_size, unsorted + ranks->items[i].row * row_size, row_size);
        free(unsorted);
    }
    VECTOR_FREE(ranks);
}

void order_rows(void *rows, size_t row_size, Ranks *ranks)
{
    order_ranks(ranks);
    order_arrange(rows, row_size, ranks);
}

uint64_t order_weight(const Query *query, uint64_t count, uint64_t baseline)
{
    if (!query->baseline)
        return count;
    double change = share_percent(count, query->total.count) - share_percent(baseline, query->total.baseline);
    return (uint64_t)llround(fabs(change) * 1e9);
}

int order_compare_items(const Item *left, const Item *right)
{
    int order = strcmp(left->function_label, right->function_label);
    if (!order)
        order = strcmp(left->module_label, right->module_label);
    if (!order)
        order = ORDER_OF(left->line, right->line);
    if (!order)
        order = strcmp(left->module, right->module);
    if (!order)
        order = strcmp(left->function_file, right->function_file);
    if (!order)
        order = ORDER_OF(left->first_line, right->first_line);
    if (!order)
        order = strcmp(left->file, right->file);
    return order ? order : ORDER_OF(left->key, right->key);
}
