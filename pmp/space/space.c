#include "space/space.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "space/jit_registry.h"
#include "space/moved_code.h"
#include "space/region.h"
#include "space/unload_counter.h"
#include "symbols/elf_symbols.h"
#include "target/program.h"

/* Listing the mappings may take this share of the time, after a first burst. */
enum { FRUITFUL_LISTING_SHARE = 20, FRUITLESS_LISTING_SHARE = 200 };
#define LISTING_BURST (200 * MILLISECOND)

/* Its cost is estimated: on a busy virtual machine one reading of the CPU clock can use up the budget. */
enum { LISTING_NANOSECONDS = 20000, LISTED_BYTE_NANOSECONDS = 8 };

#define SWAP_REMEMBERED (3 * SECOND)
#define PROGRAM_TRUSTED (100 * MILLISECOND)     /* by space_check_lightly */
#define ANONYMOUS_TRUSTED SECOND                /* a library may take the place of generated code */
#define MODULE_LIST_TRUSTED (200 * MILLISECOND) /* by space_find_modules */

enum { LATELY = 4 }; /* rounds */
enum { BATCH_REGIONS = 16, BATCH_BYTES = 2 * LARGEST_FINGERPRINT };

struct AddressSpace {
    ModuleCache *cache;
    MappingSource source;
    pid_t tid;        /* 0 unless the process is live */
    pid_t parent_tid; /* see space_inherit; or 0 */
    Memory memory;    /* of a process that is not; or all zeros */
    Program program;
    RegionList regions;
    UnloadCounter unloads;
    JitRegistry jit;
    uint64_t round; /* counts the looks at the target: a region is checked once in each */
    uint64_t listed_round;
    int64_t listed_at, budget_spent_until;
    int64_t verified_at;      /* when the program was last seen to be the same */
    int64_t swapped_at;       /* when a region was last seen to have lost its file */
    bool unloads_are_current; /* read since the last check of any region */
    bool wants_listing, changed;
    uint64_t sweep; /* of the cache, when it last looked for unmapped regions */
};

void space_add_mapping(AddressSpace *space, const Mapping *mapping, Module *module)
{
    Region region = {*mapping, REGION_PERMANENT, .loaded = module_placed_at(module, mapping)};
    regions_insert(&space->regions, region);
    space->changed = true;
}

static bool has_swapped_recently(const AddressSpace *space)
{
    return space->swapped_at && clock_now() - space->swapped_at < SWAP_REMEMBERED;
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
    bool among_swaps = has_swapped_recently(space), changed = false;
    size_t old_files = 0, files = 0;
    VECTOR_FOR_EACH (region, &old)
        old_files += region->mapping.inode != 0;
    VECTOR_FOR_EACH (mapping, mappings) {
        const Region *known = regions_at(&old, mapping->start);
        if (known && known->mapping.inode && mapping->inode &&
            (known->state == REGION_STALE || known->mapping.inode != mapping->inode)) {
            space->swapped_at = clock_now();
            among_swaps = true;
        }
        Region region = {.listed_among_swaps = among_swaps};
        if (known && known->state != REGION_STALE && same_mapping(&known->mapping, mapping))
            region = *known;
        else if (mapping->inode)
            changed = true;
        if (region.state == REGION_ANONYMOUS)
            region.state = REGION_LISTED;
        region.mapping = *mapping;
        files += mapping->inode != 0;
        regions_insert(&space->regions, region);
    }
    regions_deinit(&old);
    return changed || files != old_files;
}

static void list_mappings(AddressSpace *space)
{
    Maps maps = space->source.list(space->source.self, space->tid);
    /* A process that has exited lists nothing, and its last captures still need what it had. */
    bool changed = maps.mappings.count && adopt_mappings(space, &maps.mappings);
    int64_t cost = LISTING_NANOSECONDS + LISTED_BYTE_NANOSECONDS * (int64_t)maps.text_size;
    maps_deinit(&maps);

    space->changed |= changed;
    space->wants_listing = false;
    space->listed_round = space->round;
    space->listed_at = clock_now();
    if (space->budget_spent_until < space->listed_at)
        space->budget_spent_until = space->listed_at;
    space->budget_spent_until += cost * (changed ? FRUITFUL_LISTING_SHARE : FRUITLESS_LISTING_SHARE);
}

/* At most once a round, and within the budget; else at a later space_check. */
static bool try_listing(AddressSpace *space)
{
    space->wants_listing = true;
    if (!space->tid || space->listed_round == space->round ||
        space->budget_spent_until - clock_now() > LISTING_BURST)
        return false;
    list_mappings(space);
    return true;
}

static void load_module(AddressSpace *space, Region *region, pid_t tid, bool may_be_unloaded)
{
    region_open(region, space->source.open(space->source.self, tid, &region->mapping), tid, may_be_unloaded);
}

static bool is_loader(const Region *region)
{
    const char *name = region ? text_base_name(region->mapping.path) : "";
    return text_starts_with(name, "ld-") || text_starts_with(name, "ld.so");
}

/* The kernel takes a loader that is run as a command for the program, and the loader then maps the real one.
 * Of the libraries, only the C library names a loader too. */
static void see_past_loader(AddressSpace *space)
{
    Region *loader = regions_at(&space->regions, space->program.entry);
    if (space->program.loader_base || !is_loader(loader))
        return;
    VECTOR_FOR_EACH (region, &space->regions) {
        LoadedModule loaded = region->mapping.inode
                                  ? space->source.open(space->source.self, space->tid, &region->mapping)
                                  : (LoadedModule){0};
        if (!loaded.module || !elf_file_segment(module_file(loaded.module), PT_INTERP) ||
            *elf_soname(module_file(loaded.module)))
            continue;
        space->program.loader_base = loader->mapping.start;
        space->program.entry = module_file(loaded.module)->entry + loaded.bias;
        return;
    }
}

static void start_program(AddressSpace *space)
{
    regions_deinit(&space->regions);
    jit_registry_deinit(&space->jit);
    list_mappings(space);
    space->budget_spent_until = space->swapped_at = 0;
    space->changed = false;
    see_past_loader(space);
    uint64_t loader_base = space->program.loader_base;
    Region *loader = loader_base ? regions_at_or_after(&space->regions, loader_base) : NULL;
    if (loader)
        load_module(space, loader, space->tid, false);
    if (loader && !loader->loaded.module)
        loader->state = REGION_LISTED;
    space->unloads = unload_counter_find(loader ? loader->loaded : (LoadedModule){0}, space->tid);
}

static Maps list_live(void *cache, pid_t tid)
{
    (void)cache;
    return maps_read(tid);
}

static LoadedModule open_live(void *cache, pid_t tid, const Mapping *mapping)
{
    return module_cache_open(cache, tid, mapping, MAPPING_LISTED);
}

AddressSpace *space_create_from(ModuleCache *cache, MappingSource source)
{
    AddressSpace *space = xmalloc(sizeof *space);
    *space = (AddressSpace){cache, source, .program.word_size = sizeof(void *), .round = 1};
    return space;
}

AddressSpace *space_create(ModuleCache *cache, pid_t pid, pid_t tid)
{
    AddressSpace *space = space_create_from(cache, (MappingSource){cache, list_live, open_live, NULL});
    space->tid = tid ? tid : pid;
    Program program;
    if (space->tid && program_read(space->tid, &program))
        space->program = program;
    if (space->tid)
        start_program(space);
    return space;
}

void space_set_memory(AddressSpace *space, Memory memory)
{
    space->memory = memory;
    space->listed_round = space->round;
}

bool space_update(AddressSpace *space, pid_t tid)
{
    Maps maps = space->source.list(space->source.self, tid);
    VECTOR_FOR_EACH (mapping, &maps.mappings) {
        space_add_mapping(space, mapping, space->source.open(space->source.self, tid, mapping).module);
        /* No entry point is known, so the first module stands for the program. */
        const Region *program = regions_at(&space->regions, space->program.entry);
        if (!program || !program->loaded.module)
            space->program.entry = mapping->start;
    }
    const Region *program = regions_at(&space->regions, space->program.entry);
    if (space->memory.read && program && program->loaded.module)
        space->program.word_size = module_word_size(program->loaded.module);
    bool any = maps.mappings.count;
    maps_deinit(&maps);
    return any;
}

void space_inherit(AddressSpace *space, const AddressSpace *parent)
{
    space->parent_tid = parent->tid;
    if (space->regions.count)
        return;
    space->program = parent->program;
    VECTOR_FOR_EACH (region, &parent->regions)
        if (region->state != REGION_STALE)
            regions_insert(&space->regions, (Region){.mapping = region->mapping});
}

void space_destroy(AddressSpace *space)
{
    if (!space)
        return;
    regions_deinit(&space->regions);
    jit_registry_deinit(&space->jit);
    free(space);
}

unsigned space_word_size(const AddressSpace *space)
{
    return space->program.word_size;
}

static bool is_alive(const AddressSpace *space)
{
    uint8_t byte = 0;
    return memory_read(memory_of_thread(space->tid), space->program.random_address, &byte, 1);
}

static void mark_stale(AddressSpace *space, Region *region)
{
    region->state = REGION_STALE;
    space->swapped_at = clock_now();
    space->wants_listing = true;
}

/* The parts that did not fill a huge page are still mapped from the file, next to it. */
static void find_moved_code(AddressSpace *space, Region *region)
{
    Memory memory = memory_of_thread(space->tid);
    LoadedModule loaded =
        moved_code_of_program(space->cache, space->tid, space->program.entry, &region->mapping);
    const Region *first = space->regions.items, *end = first + space->regions.count;
    for (const Region *other = region > first ? region - 1 : region;
         !loaded.module && other <= region + 1 && other < end; other++) {
        bool touches =
            other->mapping.end == region->mapping.start || other->mapping.start == region->mapping.end;
        LoadedModule candidate = touches && other->mapping.inode
                                     ? space->source.open(space->source.self, space->tid, &other->mapping)
                                     : (LoadedModule){0};
        if (candidate.module && moved_code_is_there(candidate, &region->mapping, memory))
            loaded = candidate;
    }
    if (loaded.module)
        region_open(region, loaded, space->tid, false);
}

static void open_region(AddressSpace *space, Region *region)
{
    const Mapping *mapping = &region->mapping;
    bool is_program = space->program.entry - mapping->start < mapping->end - mapping->start;
    load_module(space, region, space->tid, mapping->inode && !is_program);
    if (region->state == REGION_ANONYMOUS && space->tid)
        find_moved_code(space, region);
    bool has_file = mapping->inode || !strcmp(mapping->path, "[vdso]");
    if (region->state == REGION_ANONYMOUS && has_file && !is_alive(space)) {
        if (space->parent_tid)
            load_module(space, region, space->parent_tid, false);
        if (region->state == REGION_ANONYMOUS) /* the thread has exited; try again through another */
            region->state = REGION_LISTED;
    }
    if (region->state == REGION_STALE)
        mark_stale(space, region);
    /* The file may have been unloaded since it was listed; a new listing tells. */
    char name[PATH_MAX];
    if (region->state == REGION_ANONYMOUS && mapping->inode &&
        (space->listed_round != space->round || mapping_is_replaced(space->tid, mapping, name) || !*name))
        space->listed_at = 0;
}

static void mark_if_stale(AddressSpace *space, Region *region, bool fingerprint_is_there)
{
    if (fingerprint_is_there ? !region_keeps_its_file(region, space->tid) : is_alive(space))
        mark_stale(space, region);
}

static void check_region(AddressSpace *space, Region *region)
{
    if (region->state == REGION_LISTED)
        open_region(space, region);
    else if (region->state == REGION_UNLOADABLE && region->checked_round != space->round)
        mark_if_stale(space, region,
                      fingerprint_is_in_memory(&region->fingerprint, memory_of_thread(space->tid)));
    else
        return;
    region->checked_round = space->round;
    space->unloads_are_current &= region->state != REGION_UNLOADABLE;
}

/* Starts a round with one system call, which also checks the libraries that were in use lately, since walks
 * are likely to meet them again. Returns whether the process still runs the same program. */
static bool begin_round(AddressSpace *space, pid_t tid)
{
    int64_t start = clock_now();
    space->verified_at = 0;
    space->tid = tid;
    space->round++;
    uint8_t bytes[BATCH_BYTES];
    size_t used = sizeof space->program.random, count = 1;
    MemoryRange ranges[BATCH_REGIONS + UNLOAD_COUNTER_RANGES] = {
        {space->program.random_address, used, bytes}};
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
    size_t all = count + unload_counter_ranges(&space->unloads, ranges + count);
    size_t whole = memory_read_ranges(memory_of_thread(tid), ranges, all);
    space->unloads_are_current = whole == all;
    if (!whole || memcmp(bytes, space->program.random, sizeof space->program.random) != 0)
        return false;
    space->verified_at = start;
    for (size_t i = 1; i < whole && i < count; i++) {
        batch[i]->checked_round = space->round;
        mark_if_stale(space, batch[i], fingerprint_matches(&batch[i]->fingerprint, ranges[i].into));
    }
    return true;
}

/* Two swaps within one tick leave memory as it was. Not every loader counts them; but no library runs without
 * a page fault, so one that is in place before and after the captures, with no fault between, was there
 * throughout. */
void space_prepare(AddressSpace *space, pid_t tid, bool may_block)
{
    unload_counter_mark(&space->unloads, tid, may_block);
    if (!has_swapped_recently(space))
        return;
    space->tid = tid;
    space->round++;
    uint64_t faults = program_page_faults(tid);
    for (bool again = true; again; again = space->wants_listing && try_listing(space))
        VECTOR_FOR_EACH (region, &space->regions)
            if (region->listed_among_swaps && region->mapping.inode) {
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
        space->parent_tid = 0;
        start_program(space);
        return SPACE_REPLACED;
    }
    unload_counter_age(&space->unloads);
    if (space->wants_listing)
        try_listing(space);
    bool changed = space->changed;
    space->changed = false;
    return changed ? SPACE_CHANGED : SPACE_SAME;
}

static bool holds_a_file(const Region *region)
{
    return region->loaded.module && region->mapping.inode;
}

/* A deleted file takes up disk space, so it is looked for each time. The others take turns. */
static bool suspects_unmapping(const AddressSpace *space, pid_t tid)
{
    enum { TURNS = 32 };
    VECTOR_FOR_EACH (region, &space->regions) {
        if (!holds_a_file(region))
            continue;
        bool is_due = module_is_deleted(region->loaded.module) ||
                      (hash_number(region->mapping.start) + space->sweep) % TURNS == 0;
        if (region->was_missed || (is_due && region_may_be_unmapped(region, tid)))
            return true;
    }
    return false;
}

/* A region is dropped only when two listings in a row lack it: after the first, samples that were taken in it
 * may still be queued. */
bool space_drop_unmapped(AddressSpace *space, pid_t tid)
{
    if (space->sweep == module_cache_sweeps(space->cache))
        return false;
    space->sweep = module_cache_sweeps(space->cache);
    if (!suspects_unmapping(space, tid))
        return false;
    Maps maps = maps_read(tid);
    bool any = false;
    VECTOR_FOR_EACH (region, &space->regions) {
        bool is_missed =
            maps.mappings.count && holds_a_file(region) && !region_is_among(region, &maps.mappings);
        if (is_missed && region->was_missed) {
            if (space->source.forget)
                space->source.forget(space->source.self, &region->mapping);
            region_close(region);
            any = true;
        }
        region->was_missed = is_missed;
    }
    maps_deinit(&maps);
    return any;
}

static Region *checked_region_at(AddressSpace *space, uint64_t address)
{
    Region *region = regions_at(&space->regions, address);
    if (region)
        check_region(space, region);
    return region && region->state != REGION_STALE ? region : NULL;
}

static bool needs_listing(AddressSpace *space, const Region *region)
{
    return !region || (region->state == REGION_ANONYMOUS && region->used_round != space->round &&
                       clock_now() - space->listed_at > ANONYMOUS_TRUSTED);
}

/* The libraries that the program itself needs are loaded before any other, and stay. */
static bool is_needed_by_program(AddressSpace *space, Region *library)
{
    const Region *program = library->need ? NULL : checked_region_at(space, space->program.entry);
    if (program && program->loaded.module)
        library->need =
            elf_needs_library(module_file(program->loaded.module), module_file(library->loaded.module))
                ? NEEDED_BY_PROGRAM
                : NOT_NEEDED_BY_PROGRAM;
    return library->need == NEEDED_BY_PROGRAM;
}

int64_t space_verified_at(const AddressSpace *space)
{
    return space->verified_at;
}

bool space_check_lightly(AddressSpace *space, pid_t tid)
{
    if (space->wants_listing || space->changed || clock_now() - space->verified_at > PROGRAM_TRUSTED)
        return false;
    VECTOR_FOR_EACH (region, &space->regions)
        if (region->state == REGION_UNLOADABLE && space->round - region->used_round <= LATELY &&
            !is_needed_by_program(space, region))
            return false;
    VECTOR_FOR_EACH (region, &space->regions)
        region->checked_round += region->need == NEEDED_BY_PROGRAM && region->checked_round == space->round;
    space->tid = tid;
    space->round++;
    space->unloads_are_current = false;
    return true;
}

/* Ask only after checking the region, so that both counts cover all the time up to that. */
static bool may_have_come_since_capture(AddressSpace *space, Region *region)
{
    if (region->state != REGION_UNLOADABLE)
        return false;
    if (!is_needed_by_program(space, region)) {
        if (!space->unloads_are_current)
            unload_counter_read(&space->unloads, space->tid);
        space->unloads_are_current = true;
        if (unload_counter_may_have_moved(&space->unloads))
            return true;
    }
    return region->listed_among_swaps && has_swapped_recently(space) &&
           program_page_faults(space->tid) != region->faults_when_prepared;
}

/* Opening every library is slow, so it waits until there is generated code to name. */
static void find_jit_descriptors(AddressSpace *space)
{
    VECTOR_FOR_EACH (region, &space->regions) {
        if (region->was_searched_for_jit || !region->mapping.inode)
            continue;
        region->was_searched_for_jit = true;
        check_region(space, region);
        if (region->loaded.module)
            jit_registry_add_module(&space->jit, region->loaded);
    }
}

static void locate_generated(AddressSpace *space, uint64_t address, AddressSource source, CodeRange *range)
{
    if (source != ADDRESS_GUESSED && space->jit.searched_round != space->listed_round) {
        space->jit.searched_round = space->listed_round;
        find_jit_descriptors(space);
    }
    if (!space->jit.descriptors.count)
        return;
    Module *object =
        jit_registry_find(&space->jit, space->cache,
                          space->tid ? memory_of_thread(space->tid) : space->memory, space->round, address);
    *range = (CodeRange){address, address + 1, {object, 0}}; /* one mapping holds many objects */
}

bool space_locate(AddressSpace *space, uint64_t address, AddressSource source, CodeRange *range)
{
    Region *region = checked_region_at(space, address);
    if (source != ADDRESS_GUESSED && needs_listing(space, region) && try_listing(space))
        region = checked_region_at(space, address);
    if (!region || region->state == REGION_LISTED)
        return false;
    region->used_round = space->round;
    if (source == ADDRESS_OF_MOVING && may_have_come_since_capture(space, region))
        return false;
    *range = (CodeRange){region->mapping.start, region->mapping.end, region->loaded};
    if (!region->loaded.module && (space->tid || space->memory.read))
        locate_generated(space, address, source, range);
    return true;
}

/* A module's variables follow its code. */
LoadedModule space_find_data(AddressSpace *space, uint64_t address)
{
    Region *after = regions_at_or_after(&space->regions, address);
    size_t before = after ? (size_t)(after - space->regions.items) : space->regions.count;
    Region *region = before ? checked_region_at(space, space->regions.items[before - 1].mapping.start) : NULL;
    if (!region || !region->loaded.module)
        return (LoadedModule){0};
    VECTOR_FOR_EACH (segment, &module_file(region->loaded.module)->segments)
        if (segment->p_type == PT_LOAD && address - region->loaded.bias - segment->p_vaddr < segment->p_memsz)
            return region->loaded;
    return (LoadedModule){0};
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
    const Region *known = regions_at(&space->regions, space->program.entry);
    bool wants_program_alone = most == 1 && known && !is_loader(known);
    if (!wants_program_alone && clock_now() - space->listed_at > MODULE_LIST_TRUSTED)
        try_listing(space);
    if (space->tid)
        see_past_loader(space);
    Region *program = regions_at(&space->regions, space->program.entry);
    size_t count = program && most ? add_module(space, program, modules, 0) : 0;
    VECTOR_FOR_EACH (region, &space->regions)
        if (count < most && text_starts_with(text_base_name(region->mapping.path), prefix))
            count = add_module(space, region, modules, count);
    return count;
}

size_t space_find_placements(AddressSpace *space, const Module *module, LoadedModule *placements, size_t most)
{
    size_t count = 0;
    VECTOR_FOR_EACH (region, &space->regions)
        if (count < most && region->loaded.module == module)
            count = add_module(space, region, placements, count);
    return count;
}

size_t space_find_exporters(AddressSpace *space, const char *symbol, LoadedModule *modules, size_t most)
{
    size_t count = 0;
    VECTOR_FOR_EACH (region, &space->regions) {
        if (region->mapping.inode)
            check_region(space, region);
        if (count < most && region->loaded.module && module_exports(region->loaded.module, symbol))
            count = add_module(space, region, modules, count);
    }
    return count;
}
