#include "space/region.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"

void region_open(Region *region, LoadedModule loaded, pid_t tid, bool may_be_unloaded)
{
    region->loaded = loaded;
    module_hold(region->loaded.module);
    region->state = !region->loaded.module ? REGION_ANONYMOUS
                    : may_be_unloaded      ? REGION_UNLOADABLE
                                           : REGION_PERMANENT;
    if (region->state != REGION_UNLOADABLE)
        return;
    region->fingerprint = fingerprint_of(region->loaded);
    if (region->fingerprint.is_build_id)
        return;
    char name[PATH_MAX];
    if (mapping_is_replaced(tid, &region->mapping, name))
        region->state = REGION_STALE;
    region->name_hash = hash_text(name);
}

bool region_keeps_its_file(const Region *region, pid_t tid)
{
    if (region->fingerprint.is_build_id)
        return true;
    char name[PATH_MAX];
    return !mapping_is_replaced(tid, &region->mapping, name) && hash_text(name) == region->name_hash;
}

bool region_may_be_unmapped(const Region *region, pid_t tid)
{
    char name[PATH_MAX];
    return mapping_is_replaced(tid, &region->mapping, name) || !*name ||
           module_is_deleted(region->loaded.module) != text_ends_with(name, " (deleted)");
}

/* On overlayfs a perf record and the maps can give one file different inodes, so its path will do too. */
bool region_is_among(const Region *region, const MappingList *mappings)
{
    const Mapping *own = &region->mapping;
    VECTOR_FOR_EACH (mapping, mappings)
        if (mapping->start < own->end && own->start < mapping->end &&
            (mapping->inode == own->inode || !strcmp(mapping->path, own->path)))
            return true;
    return false;
}

void region_close(Region *region)
{
    module_drop(region->loaded.module);
    region->loaded = (LoadedModule){0};
    region->state = REGION_STALE;
}

static void region_deinit(Region *region)
{
    module_drop(region->loaded.module);
    free((char *)region->mapping.path);
}

/* The index of the first region that ends after `address`. */
static size_t index_after(const RegionList *regions, uint64_t address)
{
    size_t low = 0, high = regions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (regions->items[middle].mapping.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Region *regions_at_or_after(const RegionList *regions, uint64_t address)
{
    size_t index = index_after(regions, address);
    return index < regions->count ? &regions->items[index] : NULL;
}

Region *regions_at(const RegionList *regions, uint64_t address)
{
    Region *region = regions_at_or_after(regions, address);
    return region && region->mapping.start <= address ? region : NULL;
}

void regions_insert(RegionList *regions, Region region)
{
    region.mapping.path = xstrdup(region.mapping.path);
    module_hold(region.loaded.module);
    size_t first = index_after(regions, region.mapping.start), last = first;
    for (; last < regions->count && regions->items[last].mapping.start < region.mapping.end; last++)
        region_deinit(&regions->items[last]);
    VECTOR_RESERVE(regions, regions->count + 1);
    memmove(regions->items + first + 1, regions->items + last, (regions->count - last) * sizeof region);
    regions->items[first] = region;
    regions->count += 1 + first - last;
}

void regions_deinit(RegionList *regions)
{
    VECTOR_FOR_EACH (region, regions)
        region_deinit(region);
    VECTOR_FREE(regions);
}
