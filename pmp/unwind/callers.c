#include "unwind/callers.h"

#include "arch/link_register.h"
#include "base/alloc.h"
#include "target/memory.h"

enum { MOST_MODULES = 1024, MOST_ENTRANCES = 256, MOST_CALLS = 4096, MOST_CODE = 256 << 20, PAGE = 4096 };

typedef struct {
    uint64_t destination; /* or the slot that holds it */
    uint64_t address;     /* of a jump; after a call */
    bool is_call;
} Reference;

typedef VECTOR(Reference) ReferenceList;

typedef struct {
    ReferenceList via_slots; /* by slot */
    ReferenceList direct;    /* to the destinations that were asked about */
    Map asked;
} ModuleReferences;

/* An address from which the function is reached with the link register untouched. */
typedef struct {
    LoadedModule home;
    uint64_t address;
    bool is_stub, is_straight;
} Entrance;

typedef struct {
    CallerCache *cache;
    Walk *walk;
    VECTOR(Entrance) entrances;
    ReturnList *returns;
} Search;

static void scan(const Module *module, CallKind kind, uint64_t destination, ReferenceList *list)
{
    unsigned step = arch_link_call_size();
    uint64_t budget = MOST_CODE;
    VECTOR_FOR_EACH (segment, &module_file(module)->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        Code code = module_code_at(module, segment->p_vaddr);
        code.end = code.end - code.start > budget ? code.start + budget : code.end;
        budget -= code.end - code.start;
        for (uint64_t at = code.start; (at = arch_next_reference(&code, at, kind, destination)) < code.end;
             at += step) {
            Call call = call_before(&code, at + step);
            bool is_call = call.kind != CALL_NONE;
            if (!is_call)
                call = arch_stub_at(code.bytes + (at - code.start), code.end - at, at, 0, code.word_size);
            if (call.kind == kind && (kind == CALL_VIA_SLOT || call.address == destination))
                VECTOR_PUSH(list, (Reference){call.address, is_call ? at + step : at, is_call});
        }
    }
}

static int by_destination(const void *a, const void *b)
{
    uint64_t first = ((const Reference *)a)->destination, second = ((const Reference *)b)->destination;
    return (first > second) - (first < second);
}

static ModuleReferences *references_in(CallerCache *cache, const Module *module)
{
    uint64_t *known = map_insert(&cache->modules, (uintptr_t)module);
    if (!*known) {
        ModuleReferences *references = xcalloc(1, sizeof *references);
        scan(module, CALL_VIA_SLOT, 0, &references->via_slots);
        if (references->via_slots.count)
            qsort(references->via_slots.items, references->via_slots.count, sizeof(Reference),
                  by_destination);
        *known = (uintptr_t)references;
    }
    return (ModuleReferences *)(uintptr_t)*known;
}

static void add_entrance(Search *search, Entrance entrance)
{
    VECTOR_FOR_EACH (known, &search->entrances)
        if (known->home.bias + known->address == entrance.home.bias + entrance.address)
            return;
    VECTOR_PUSH(&search->entrances, entrance);
}

static void follow_direct(Search *search, Entrance entrance)
{
    Module *module = entrance.home.module;
    ModuleReferences *references = references_in(search->cache, module);
    if (!(*map_insert(&references->asked, entrance.address))++)
        scan(module, CALL_DIRECT, entrance.address, &references->direct);
    VECTOR_FOR_EACH (reference, &references->direct) {
        if (reference->destination != entrance.address)
            continue;
        AddressRange function = {reference->address, 0}; /* a veneer is in none */
        if (reference->is_call) {
            VECTOR_PUSH(search->returns,
                        (Return){entrance.home.bias + reference->address, entrance.is_straight});
        } else {
            rules_function_at(search->walk->rules, (Site){module, reference->address, false}, &function);
            add_entrance(search, (Entrance){entrance.home, function.start, false, false});
        }
    }
}

static void follow_slots(Search *search, LoadedModule user, Entrance entrance)
{
    uint64_t runtime_address = entrance.home.bias + entrance.address;
    uint64_t page[PAGE / sizeof(uint64_t)], page_address = 1;
    bool readable = false;
    VECTOR_FOR_EACH (reference, &references_in(search->cache, user.module)->via_slots) {
        uint64_t slot = user.bias + reference->destination;
        if (slot - slot % PAGE != page_address) {
            page_address = slot - slot % PAGE;
            readable = memory_read(search->walk->stepper.reader->capture->tid, page_address, page, PAGE);
        }
        if (!readable || page[slot % PAGE / sizeof *page] != runtime_address)
            continue;
        if (reference->is_call)
            VECTOR_PUSH(search->returns, (Return){user.bias + reference->address, entrance.is_straight});
        else
            add_entrance(search, (Entrance){user, reference->address, true, entrance.is_straight});
    }
}

bool callers_find(CallerCache *cache, Walk *walk, LoadedModule home, uint64_t entry, ReturnList *returns)
{
    LoadedModule modules[MOST_MODULES];
    size_t module_count = space_find_modules(walk->space, "", modules, COUNT_OF(modules)), done = 0;
    Search search = {cache, walk, .returns = returns};
    add_entrance(&search, (Entrance){home, entry, false, true});
    for (; done < search.entrances.count && done < MOST_ENTRANCES && returns->count < MOST_CALLS; done++) {
        Entrance entrance = search.entrances.items[done];
        follow_direct(&search, entrance);
        for (size_t i = 0; i < module_count && !entrance.is_stub; i++)
            follow_slots(&search, modules[i], entrance);
    }
    bool complete = done == search.entrances.count && returns->count < MOST_CALLS;
    VECTOR_FREE(&search.entrances);
    return complete && module_count < MOST_MODULES;
}

static void destroy_references(ModuleReferences *references)
{
    if (!references)
        return;
    VECTOR_FREE(&references->via_slots);
    VECTOR_FREE(&references->direct);
    map_deinit(&references->asked);
    free(references);
}

void callers_forget_module(CallerCache *cache, const Module *module)
{
    destroy_references(map_find_pointer(&cache->modules, (uintptr_t)module));
    map_remove(&cache->modules, (uintptr_t)module);
}

void callers_deinit(CallerCache *cache)
{
    for (size_t i = 0; i < cache->modules.capacity; i++)
        if (cache->modules.slots[i].used)
            destroy_references((ModuleReferences *)(uintptr_t)cache->modules.slots[i].value);
    map_deinit(&cache->modules);
}
