/* The static libraries of elfutils 0.192 call these wrappers of <search.h>, and lack them. `make static`
 * links this file only if they are missing. A tree starts with its root, and pmp gives each to one thread at
 * a time. */
#include <search.h>
#include <stddef.h>

typedef int Compare(const void *, const void *);

void *eu_tsearch(const void *key, void **tree, Compare *compare);
void *eu_tfind(const void *key, void **tree, Compare *compare);
void *eu_tdelete(const void *key, void **tree, Compare *compare);
void eu_tdestroy(void **tree, void (*release)(void *));
void eu_search_tree_init(void **tree);
void eu_search_tree_fini(void **tree, void (*release)(void *));

void *eu_tsearch(const void *key, void **tree, Compare *compare)
{
    return tsearch(key, tree, compare);
}

void *eu_tfind(const void *key, void **tree, Compare *compare)
{
    return tfind(key, tree, compare);
}

void *eu_tdelete(const void *key, void **tree, Compare *compare)
{
    return tdelete(key, tree, compare);
}

void eu_tdestroy(void **tree, void (*release)(void *))
{
    tdestroy(*tree, release);
    *tree = NULL;
}

void eu_search_tree_init(void **tree)
{
    *tree = NULL;
}

void eu_search_tree_fini(void **tree, void (*release)(void *))
{
    eu_tdestroy(tree, release);
}
