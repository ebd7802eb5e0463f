/* What a thread is doing, as the categories that colour a Firefox profile. */
#pragma once

#include <jansson.h>

#include "query/query.h"

typedef enum {
    CATEGORY_OTHER,
    CATEGORY_RUNNING,
    CATEGORY_GIL_HELD,
    CATEGORY_QUEUED,
    CATEGORY_GIL_WAIT,
    CATEGORY_BLOCKED,
    CATEGORY_IDLE,
    CATEGORY_COUNT
} Category;

/* Never CATEGORY_IDLE, which takes a sample to judge. */
Category category_of_key(const SampleKey *key);
Category category_of_sample(const Query *query, SampleId id);
const char *category_name(Category category);

/* For `meta.categories`. */
json_t *categories_describe(void);

static inline uint32_t subcategory_of(Language language)
{
    return 1 + language; /* the viewer takes 0 for "Other" */
}
