#include "target/page_cache.h"

#include "base/alloc.h"

enum {
    PAGE = 4096,
    MOST_PAGES = 16384,        /* past these, reads go straight to the source */
    LARGEST_CACHED = 4 * PAGE, /* as does a read that is worth a system call of its own */
    BATCH = 512,
};

struct CachedPage {
    uint64_t address;
    uint16_t valid_from, valid_to, used_from, used_to;
    uint8_t bytes[PAGE];
};

static CachedPage *find_page(PageCache *cache, uint64_t address)
{
    if (cache->latest && cache->latest->address == address)
        return cache->latest;
    CachedPage *page = map_find_pointer(&cache->by_address, address);
    if (!page && cache->pages.count < MOST_PAGES) {
        page = xmalloc(sizeof *page);
        page->address = address;
        page->valid_from = page->valid_to = page->used_to = 0;
        page->used_from = PAGE;
        *map_insert(&cache->by_address, address) = (uintptr_t)page;
        VECTOR_PUSH(&cache->pages, page);
    }
    return cache->latest = page;
}

static bool read_within_page(PageCache *cache, uint64_t address, uint8_t *into, size_t size)
{
    uint16_t from = address % PAGE, to = (uint16_t)(from + size);
    CachedPage *page = find_page(cache, address - from);
    if (!page)
        return memory_read(cache->source, address, into, size);
    if (from < page->valid_from || to > page->valid_to) {
        page->valid_from = 0;
        page->valid_to = (uint16_t)memory_read_some(cache->source, page->address, page->bytes, PAGE);
        if (to > page->valid_to)
            return false;
    }
    page->used_from = from < page->used_from ? from : page->used_from;
    page->used_to = to > page->used_to ? to : page->used_to;
    memcpy(into, page->bytes + from, size);
    return true;
}

static size_t read_range(PageCache *cache, const MemoryRange *range)
{
    if (range->size > LARGEST_CACHED)
        return memory_read_some(cache->source, range->address, range->into, range->size);
    size_t done = 0;
    while (done < range->size) {
        size_t rest_of_page = PAGE - (range->address + done) % PAGE;
        size_t size = range->size - done < rest_of_page ? range->size - done : rest_of_page;
        if (!read_within_page(cache, range->address + done, (uint8_t *)range->into + done, size))
            break;
        done += size;
    }
    return done;
}

static ssize_t read_cached(uintptr_t self, const MemoryRange *ranges, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t got = read_range((PageCache *)self, &ranges[i]);
        total += got;
        if (got < ranges[i].size)
            break;
    }
    return (ssize_t)total;
}

static void fetch_used(Memory source, CachedPage *const *pages, size_t count)
{
    MemoryRange ranges[BATCH];
    for (size_t i = 0; i < count; i++) {
        CachedPage *page = pages[i];
        page->valid_from = page->used_from;
        page->valid_to = page->used_to;
        page->used_from = PAGE;
        page->used_to = 0;
        ranges[i] =
            (MemoryRange){page->address + page->valid_from, (size_t)(page->valid_to - page->valid_from),
                          page->bytes + page->valid_from};
    }
    for (size_t done = 0; done < count; done++) {
        done += memory_read_ranges(source, ranges + done, count - done);
        if (done < count)
            pages[done]->valid_to = 0;
    }
}

Memory page_cache_refresh(PageCache *cache, Memory source)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (page, &cache->pages) {
        if ((*page)->used_to) {
            cache->pages.items[kept++] = *page;
        } else {
            map_remove(&cache->by_address, (*page)->address);
            free(*page);
        }
    }
    cache->pages.count = kept;
    cache->latest = NULL;
    cache->source = source;
    for (size_t first = 0; first < kept; first += BATCH)
        fetch_used(source, cache->pages.items + first, kept - first < BATCH ? kept - first : BATCH);
    return (Memory){read_cached, (uintptr_t)cache};
}

void page_cache_deinit(PageCache *cache)
{
    VECTOR_FOR_EACH (page, &cache->pages)
        free(*page);
    VECTOR_FREE(&cache->pages);
    map_deinit(&cache->by_address);
    cache->latest = NULL;
}
