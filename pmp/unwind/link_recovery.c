/* Tries each call of the leaf in turn. One fits if the frame of its function, laid over the stack, holds a
 * return address that can have come from a call of that function, and the walk goes on to the root. */
#include "unwind/link_recovery.h"

#include "arch/calls.h"
#include "base/alloc.h"
#include "unwind/fp_recovery.h"

enum { MOST_MODULES = 1024, MOST_ENTRY_POINTS = 256, MOST_CALLS = 4096, MOST_CODE = 256 << 20, PAGE = 4096 };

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
} EntryPoint;

typedef struct {
    uint64_t address; /* at run time */
    bool is_straight; /* no other function comes between, so the arguments validate_step as they are */
} Return;

typedef VECTOR(Return) ReturnList;

typedef struct {
    CallerCache *cache;
    Walk *walk;
    VECTOR(EntryPoint) entry_points;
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

static void add_entry_point(Search *search, EntryPoint entry_point)
{
    VECTOR_FOR_EACH (known, &search->entry_points)
        if (known->home.bias + known->address == entry_point.home.bias + entry_point.address)
            return;
    VECTOR_PUSH(&search->entry_points, entry_point);
}

static void follow_direct(Search *search, EntryPoint entry_point)
{
    Module *module = entry_point.home.module;
    ModuleReferences *references = references_in(search->cache, module);
    if (!(*map_insert(&references->asked, entry_point.address))++)
        scan(module, CALL_DIRECT, entry_point.address, &references->direct);
    VECTOR_FOR_EACH (reference, &references->direct) {
        if (reference->destination != entry_point.address)
            continue;
        AddressRange function = {reference->address, 0}; /* a veneer is in none */
        if (reference->is_call) {
            VECTOR_PUSH(search->returns,
                        (Return){entry_point.home.bias + reference->address, entry_point.is_straight});
        } else {
            rules_function_at(search->walk->rules, (Site){module, reference->address, false}, &function);
            add_entry_point(search, (EntryPoint){entry_point.home, function.start, false, false});
        }
    }
}

static void follow_slots(Search *search, LoadedModule user, EntryPoint entry_point)
{
    uint64_t runtime_address = entry_point.home.bias + entry_point.address;
    uint64_t page[PAGE / sizeof(uint64_t)], page_address = 1;
    bool readable = false;
    VECTOR_FOR_EACH (reference, &references_in(search->cache, user.module)->via_slots) {
        uint64_t slot = user.bias + reference->destination;
        if (slot - slot % PAGE != page_address) {
            page_address = slot - slot % PAGE;
            readable = memory_read(search->walk->stepper.reader->capture->memory, page_address, page, PAGE);
        }
        if (!readable || page[slot % PAGE / sizeof *page] != runtime_address)
            continue;
        if (reference->is_call)
            VECTOR_PUSH(search->returns, (Return){user.bias + reference->address, entry_point.is_straight});
        else
            add_entry_point(search, (EntryPoint){user, reference->address, true, entry_point.is_straight});
    }
}

/* Appends the return address of every call of the function at `entry`: direct, through a linker stub, or by
 * way of tail calls. False if there may be more. */
static bool find_calls(CallerCache *cache, Walk *walk, LoadedModule home, uint64_t entry, ReturnList *returns)
{
    LoadedModule modules[MOST_MODULES];
    size_t module_count = space_find_modules(walk->space, "", modules, COUNT_OF(modules)), done = 0;
    Search search = {cache, walk, .returns = returns};
    add_entry_point(&search, (EntryPoint){home, entry, false, true});
    for (; done < search.entry_points.count && done < MOST_ENTRY_POINTS && returns->count < MOST_CALLS;
         done++) {
        EntryPoint entry_point = search.entry_points.items[done];
        follow_direct(&search, entry_point);
        for (size_t i = 0; i < module_count && !entry_point.is_stub; i++)
            follow_slots(&search, modules[i], entry_point);
    }
    bool complete = done == search.entry_points.count && returns->count < MOST_CALLS;
    VECTOR_FREE(&search.entry_points);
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

typedef struct {
    Module *module;
    AddressRange function;
    CallTarget target;
} Fit;

/* A frame that is found from its frame pointer would be found over a callee's frame of any size. */
static bool has_true_size(Walk *walk, const Frame *frame)
{
    unsigned fp = walk->stepper.fp;
    if (frame->rule->frame.cfa.base != fp || !registers_have(&frame->registers, fp))
        return true;
    FrameSpan span = rules_frame_span(walk->rules, frame->site);
    uint64_t distance = frame->registers.value[fp] - frame->registers.value[walk->stepper.sp];
    return distance >= span.least && distance <= span.most;
}

static bool passes_other_arguments(Walk *walk, const Frame *leaf, const Frame *caller)
{
    AddressRange function;
    Code code = module_code_at(caller->site.module, caller->site.address - 1);
    Code leaf_code = module_code_at(leaf->site.module, leaf->site.address);
    return rules_function_at(walk->rules, leaf->site, &function) &&
           arch_call_contradicts(&code, caller->site.address, &leaf_code, function.start, leaf->site.address,
                                 &leaf->registers);
}

static bool fits(Walk *walk, const Frame *leaf, bool is_straight, NativeStack scratch[2], Fit *fit)
{
    Frame caller, outer;
    if (walk_step(walk, leaf, &caller) != STEP_DONE ||
        !rules_function_at(walk->rules, caller.site, &fit->function) ||
        (is_straight && passes_other_arguments(walk, leaf, &caller)))
        return false;
    FrameSpan span = {0};
    if (recover_frame_pointer(walk, &caller, &scratch[0]))
        span = rules_frame_span(walk->rules, caller.site);
    if (walk_step(walk, &caller, &outer) != STEP_DONE || !has_true_size(walk, &outer))
        return false;
    fit->module = caller.site.module;
    fit->target = walk_call_target(walk, &caller, fit->function, &outer);
    /* A frame of any size would fit every call through a pointer that is on the stack. */
    if (fit->target != CALLS_IT && (fit->target != CALLS_INDIRECTLY || span.least != span.most))
        return false;
    scratch[1].count = 0;
    walk_recovering(walk, &outer, &scratch[1], &scratch[0]);
    /* A return address of 0 can end a stack, but a walk that has gone astray meets zeros too. */
    if (scratch[1].end == UNWIND_AT_ROOT)
        return outer.rule->kind == RULE_ROOT || fit->target == CALLS_IT;
    return scratch[1].end == UNWIND_TOO_DEEP;
}

static LinkRecovery choose(Walk *walk, const ReturnList *returns, Frame *leaf, NativeStack scratch[2],
                           Fit *chosen)
{
    LinkRecovery result = LINK_REGISTER_LOST;
    unsigned link = leaf->rule->frame.return_address.base;
    Frame trial = *leaf;
    uint64_t found = 0;
    VECTOR_FOR_EACH (call, returns) {
        Fit fit;
        registers_set(&trial.registers, link, call->address);
        if (call->address == found || !fits(walk, &trial, call->is_straight, scratch, &fit))
            continue;
        if (found && (fit.module != chosen->module || fit.function.start != chosen->function.start))
            return LINK_REGISTER_LOST;
        result = found ? LINK_REGISTER_IN_FUNCTION : LINK_REGISTER_FOUND;
        found = call->address;
        *chosen = fit;
    }
    if (found)
        registers_set(&leaf->registers, link, found);
    return result;
}

LinkRecovery recover_link_register(Walk *walk, CallerCache *cache, Frame *leaf, NativeStack scratch[2],
                                   uint64_t *caller_start)
{
    AddressRange function;
    if (!rule_returns_by_register(leaf->rule) ||
        registers_have(&leaf->registers, leaf->rule->frame.return_address.base) ||
        !rules_function_at(walk->rules, leaf->site, &function))
        return LINK_REGISTER_LOST;
    ReturnList returns = {0};
    Walk trials = *walk;
    trials.source = ADDRESS_GUESSED;
    Fit fit = {0};
    LinkRecovery result = LINK_REGISTER_LOST;
    if (find_calls(cache, walk, (LoadedModule){leaf->site.module, leaf->bias}, function.start, &returns))
        result = choose(&trials, &returns, leaf, scratch, &fit);
    VECTOR_FREE(&returns);
    *caller_start = fit.function.start;
    return result;
}
