/* Makes many small reads cheap, where each round of them touches much the same memory as the last. A round
 * starts by fetching all that the last one used, in a few system calls. Its bytes are not of one moment. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"
#include "target/memory.h"

typedef struct CachedPage CachedPage;

/* All zeros is empty. */
typedef struct {
    Memory source;
    Map by_address;
    VECTOR(CachedPage *) pages;
    CachedPage *latest;
} PageCache;

/* Begins a round. The result is valid while the cache stays where it is. */
Memory page_cache_refresh(PageCache *cache, Memory source);
void page_cache_deinit(PageCache *cache);
