#include "unwind/space.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "target/memory.h"
#include "target/proc.h"
#include "unwind/fingerprint.h"
#include "unwind/module_cache.h"
#include "unwind/program.h"

/* Listing the mappings may take this share of the time, after a first burst. */
enum { FRUITFUL_LISTING_SHARE = 20, FRUITLESS_LISTING_SHARE = 200 };
#define LISTING_BURST (200 * MILLISECOND)

/* Its cost is estimated: on a busy virtual machine one reading of the CPU clock can use up the budget. */
enum { LISTING_NANOSECONDS = 20000, LISTED_BYTE_NANOSECONDS = 8 };

#define UNLOAD_REMEMBERED (3 * SECOND)
#define ANONYMOUS_TRUSTED SECOND /* a library may take the place of generated code */

enum { BATCH_REGIONS = 16, BATCH_BYTES = 2 * LARGEST_FINGERPRINT };

typedef enum {
    REGION_LISTED,     /* not opened yet */
    REGION_ANONYMOUS,  /* code in no ELF file */
    REGION_PERMANENT,  /* stays until exec */
    REGION_UNLOADABLE, /* is compared with the target's memory in each round that uses it */
    REGION_STALE,      /* something else is there now */
} RegionState;

typedef struct {
    Mapping mapping; /* owns its path */
    RegionState state;
    LoadedModule loaded;
    Fingerprint fingerprint;
    uint64_t link_hash; /* of the file's name, where there is no build id */
    uint64_t checked_round, used_round;
    uint64_t faults_when_prepared; /* the process's count just before space_prepare last saw it in place */
    bool listed_among_unloads;
} Region;

typedef VECTOR(Region) RegionList;

struct AddressSpace {
    ModuleCache *cache;
    pid_t tid;
    Program program;
    RegionList regions; /* in order */
    uint64_t round;     /* counts the looks at the target: a region is checked once in each */
    uint64_t listed_round;
    int64_t listed_at, listing_paid_at, unloaded_at;
    bool wants_listing, changed;
};

static void clear_regions(RegionList *regions)
{
    VECTOR_FOR_EACH (region, regions)
        free((char *)region->mapping.path);
    VECTOR_FREE(regions);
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

static Region *region_at(const RegionList *regions, uint64_t address)
{
    size_t index = index_after(regions, address);
    return index < regions->count && regions->items[index].mapping.start <= address ? &regions->items[index]
                                                                                    : NULL;
}

static void insert_region(RegionList *regions, Region region)
{
    region.mapping.path = xstrdup(region.mapping.path);
    size_t first = index_after(regions, region.mapping.start), last = first;
    for (; last < regions->count && regions->items[last].mapping.start < region.mapping.end; last++)
        free((char *)regions->items[last].mapping.path);
    VECTOR_RESERVE(regions, regions->count + 1);
    memmove(regions->items + first + 1, regions->items + last, (regions->count - last) * sizeof region);
    regions->items[first] = region;
    regions->count += 1 + first - last;
}

void space_add_mapping(AddressSpace *space, const Mapping *mapping, Module *module)
{
    Region region = {*mapping, REGION_PERMANENT, .loaded = module_placed_at(module, mapping)};
    insert_region(&space->regions, region);
    space->changed = true;
}

static bool unloads_lately(const AddressSpace *space)
{
    return space->unloaded_at && clock_now() - space->unloaded_at < UNLOAD_REMEMBERED;
}

static bool same_mapping(const Mapping *a, const Mapping *b)
{
    return a->start == b->start && a->end == b->end && a->file_offset == b->file_offset &&
           a->device == b->device && a->inode == b->inode;
}

/* Keeps what is known of the regions that are still there. Returns whether a file came or went. */
static bool adopt_mappings(AddressSpace *space, const MappingList *mappings)
{
    RegionList old = space->regions;
    space->regions = (RegionList){0};
    bool among_unloads = unloads_lately(space), changed = false;
    size_t old_files = 0, files = 0;
    VECTOR_FOR_EACH (region, &old)
        old_files += region->mapping.inode != 0;
    VECTOR_FOR_EACH (mapping, mappings) {
        const Region *known = region_at(&old, mapping->start);
        if (known && known->mapping.inode && mapping->inode &&
            (known->state == REGION_STALE || known->mapping.inode != mapping->inode)) {
            space->unloaded_at = clock_now();
            among_unloads = true;
        }
        Region region = {.listed_among_unloads = among_unloads};
        if (known && known->state != REGION_STALE && same_mapping(&known->mapping, mapping))
            region = *known;
        else if (mapping->inode)
            changed = true;
        if (region.state == REGION_ANONYMOUS)
            region.state = REGION_LISTED;
        region.mapping = *mapping;
        files += mapping->inode != 0;
        insert_region(&space->regions, region);
    }
    clear_regions(&old);
    return changed || files != old_files;
}

static void list_mappings(AddressSpace *space)
{
    size_t size = 0;
    char *text = proc_read(&size, "/proc/%d/maps", space->tid);
    MappingList mappings = {0};
    maps_parse(text, &mappings);
    /* A process that has exited lists nothing, and its last captures still need what it had. */
    bool changed = mappings.count && adopt_mappings(space, &mappings);
    VECTOR_FREE(&mappings);
    free(text);
    int64_t cost = LISTING_NANOSECONDS + LISTED_BYTE_NANOSECONDS * (int64_t)size;

    space->changed |= changed;
    space->wants_listing = false;
    space->listed_round = space->round;
    space->listed_at = clock_now();
    if (space->listing_paid_at < space->listed_at)
        space->listing_paid_at = space->listed_at;
    space->listing_paid_at += cost * (changed ? FRUITFUL_LISTING_SHARE : FRUITLESS_LISTING_SHARE);
}

/* At most once a round, and within the budget; else at a later space_check. */
static bool try_listing(AddressSpace *space)
{
    space->wants_listing = true;
    if (!space->tid || space->listed_round == space->round ||
        space->listing_paid_at - clock_now() > LISTING_BURST)
        return false;
    list_mappings(space);
    return true;
}

static void start_program(AddressSpace *space)
{
    clear_regions(&space->regions);
    list_mappings(space);
    space->listing_paid_at = space->unloaded_at = 0;
    space->changed = false;
}

AddressSpace *space_create(ModuleCache *cache, pid_t pid, pid_t tid)
{
    AddressSpace *space = xmalloc(sizeof *space);
    *space = (AddressSpace){.cache = cache, .tid = tid ? tid : pid, .round = 1};
    if (!space->tid || !program_read(space->tid, &space->program))
        space->program = (Program){.word_size = sizeof(void *)};
    if (space->tid)
        start_program(space);
    return space;
}

void space_destroy(AddressSpace *space)
{
    if (space)
        clear_regions(&space->regions);
    free(space);
}

unsigned space_word_size(const AddressSpace *space)
{
    return space->program.word_size;
}

static uint64_t hash_of_link(const AddressSpace *space, const Region *region)
{
    char name[PATH_MAX];
    return mapping_name_now(space->tid, &region->mapping, name) ? hash_bytes(name, strlen(name)) : 0;
}

static bool is_alive(const AddressSpace *space)
{
    uint8_t byte = 0;
    return memory_read(space->tid, space->program.random_address, &byte, 1);
}

static void mark_stale(AddressSpace *space, Region *region)
{
    region->state = REGION_STALE;
    space->unloaded_at = clock_now();
    space->wants_listing = true;
}

static void open_region(AddressSpace *space, Region *region)
{
    const Mapping *mapping = &region->mapping;
    region->loaded = module_cache_open(space->cache, space->tid, mapping);
    region->checked_round = space->round;
    if (!region->loaded.module) {
        /* A file that was listed a while ago may have been unloaded since; a new listing tells. */
        region->state = REGION_ANONYMOUS;
        if (mapping->inode && space->listed_round != space->round)
            space->listed_at = 0;
    } else if (!mapping->inode || space->program.entry - mapping->start < mapping->end - mapping->start) {
        region->state = REGION_PERMANENT;
    } else {
        region->state = REGION_UNLOADABLE;
        region->fingerprint = fingerprint_of(region->loaded);
        region->link_hash = region->fingerprint.is_build_id ? 0 : hash_of_link(space, region);
    }
}

static void record_check(AddressSpace *space, Region *region, bool matches)
{
    region->checked_round = space->round;
    if (matches && (region->fingerprint.is_build_id || hash_of_link(space, region) == region->link_hash))
        return;
    if (matches || is_alive(space))
        mark_stale(space, region);
}

static void check_region(AddressSpace *space, Region *region)
{
    if (region->state == REGION_LISTED)
        open_region(space, region);
    else if (region->state == REGION_UNLOADABLE && region->checked_round != space->round)
        record_check(space, region, fingerprint_is_in_memory(&region->fingerprint, space->tid));
}

/* Starts a round with one system call, which also checks the libraries that were in use lately, since walks
 * are likely to meet them again. Returns whether the process still runs the same program. */
static bool begin_round(AddressSpace *space, pid_t tid)
{
    enum { LATELY = 4 };
    space->tid = tid;
    space->round++;
    uint8_t bytes[BATCH_BYTES];
    size_t used = sizeof space->program.random, count = 1;
    MemoryRange ranges[BATCH_REGIONS] = {{space->program.random_address, used, bytes}};
    Region *batch[BATCH_REGIONS];
    VECTOR_FOR_EACH (region, &space->regions) {
        const Fingerprint *fingerprint = &region->fingerprint;
        if (region->state != REGION_UNLOADABLE || space->round - region->used_round > LATELY ||
            count == BATCH_REGIONS || used + fingerprint->size > sizeof bytes)
            continue;
        batch[count] = region;
        ranges[count++] = (MemoryRange){fingerprint->address, fingerprint->size, bytes + used};
        used += fingerprint->size;
    }
    size_t whole = memory_read_ranges(tid, ranges, count);
    if (!whole || memcmp(bytes, space->program.random, sizeof space->program.random) != 0)
        return false;
    for (size_t i = 1; i < whole && i < count; i++)
        record_check(space, batch[i], fingerprint_matches(&batch[i]->fingerprint, ranges[i].into));
    return true;
}

/* Two swaps within one tick leave memory as it was. But no library runs without a page fault, so one that is
 * in place before and after the captures, with no fault between, was there throughout. */
void space_prepare(AddressSpace *space, pid_t tid)
{
    if (!unloads_lately(space))
        return;
    space->tid = tid;
    space->round++;
    uint64_t faults = program_page_faults(tid);
    for (bool again = true; again; again = space->wants_listing && try_listing(space))
        VECTOR_FOR_EACH (region, &space->regions)
            if (region->listed_among_unloads && region->mapping.inode) {
                check_region(space, region);
                region->faults_when_prepared = faults;
            }
}

SpaceChange space_check(AddressSpace *space, pid_t tid)
{
    Program program;
    if (!begin_round(space, tid) && tid && program_read(tid, &program) &&
        (program.random_address != space->program.random_address ||
         memcmp(program.random, space->program.random, sizeof program.random) != 0)) {
        space->program = program;
        start_program(space);
        return SPACE_REPLACED;
    }
    if (space->wants_listing)
        try_listing(space);
    bool changed = space->changed;
    space->changed = false;
    return changed ? SPACE_CHANGED : SPACE_SAME;
}

static Region *checked_region_at(AddressSpace *space, uint64_t address)
{
    Region *region = region_at(&space->regions, address);
    if (region)
        check_region(space, region);
    return region && region->state != REGION_STALE ? region : NULL;
}

static bool needs_listing(AddressSpace *space, const Region *region)
{
    return !region || (region->state == REGION_ANONYMOUS && region->used_round != space->round &&
                       clock_now() - space->listed_at > ANONYMOUS_TRUSTED);
}

/* Ask only after checking the region, so that the count of faults covers all the time up to that. */
static bool may_have_come_since_capture(const AddressSpace *space, const Region *region)
{
    return region->listed_among_unloads && region->loaded.module && unloads_lately(space) &&
           program_page_faults(space->tid) != region->faults_when_prepared;
}

bool space_locate(AddressSpace *space, uint64_t address, AddressSource source, CodeRange *range)
{
    Region *region = checked_region_at(space, address);
    if (source != ADDRESS_GUESSED && needs_listing(space, region) && try_listing(space))
        region = checked_region_at(space, address);
    if (!region)
        return false;
    region->used_round = space->round;
    if (source != ADDRESS_OF_ASLEEP && may_have_come_since_capture(space, region))
        return false;
    *range = (CodeRange){region->mapping.start, region->mapping.end, region->loaded};
    return true;
}

static size_t add_module(AddressSpace *space, Region *region, LoadedModule *modules, size_t count)
{
    check_region(space, region);
    if (!region->loaded.module || region->state == REGION_STALE)
        return count;
    for (size_t i = 0; i < count; i++)
        if (modules[i].module == region->loaded.module && modules[i].bias == region->loaded.bias)
            return count;
    modules[count] = region->loaded;
    return count + 1;
}

size_t space_find_modules(AddressSpace *space, const char *prefix, LoadedModule *modules, size_t most)
{
    if (clock_now() - space->listed_at > LISTING_BURST)
        try_listing(space);
    Region *program = region_at(&space->regions, space->program.entry);
    size_t count = program && most ? add_module(space, program, modules, 0) : 0;
    VECTOR_FOR_EACH (region, &space->regions)
        if (count < most && text_starts_with(text_base_name(region->mapping.path), prefix))
            count = add_module(space, region, modules, count);
    return count;
}
