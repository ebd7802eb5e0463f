/* Tries each call of the leaf in turn. One fits if the frame of its function, laid over the stack, holds a
 * return address that can have come from a call of that function, and the walk goes on to the root. */
#include "unwind/link_recovery.h"

#include "arch/link_register.h"
#include "unwind/recovery.h"

typedef struct {
    Module *module;
    AddressRange function;
    Link link;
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
    fit->link = link_between(walk, &caller, fit->function, &outer);
    /* A frame of any size would fit every call through a pointer that is on the stack. */
    if (fit->link != LINK_TO_IT && (fit->link != LINK_INDIRECT || span.least != span.most))
        return false;
    scratch[1].count = 0;
    walk_recovering(walk, &outer, &scratch[1], &scratch[0]);
    /* A return address of 0 can end a stack, but a walk that has gone astray meets zeros too. */
    if (scratch[1].end == UNWIND_AT_ROOT)
        return outer.rule->kind == RULE_ROOT || fit->link == LINK_TO_IT;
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
    if (callers_find(cache, walk, (LoadedModule){leaf->site.module, leaf->bias}, function.start, &returns))
        result = choose(&trials, &returns, leaf, scratch, &fit);
    VECTOR_FREE(&returns);
    *caller_start = fit.function.start;
    return result;
}
