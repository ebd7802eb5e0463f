/* The prologue usually gives the distance from the stack pointer. After alloca it gives only a least one, and
 * the stack is searched from there. The space that alloca took still holds the frames of calls that have
 * returned, so a candidate counts only if its callers fit and no other reading of the stack does. */
#include "unwind/recovery.h"

#include "target/memory.h"

enum { LONGEST_SEARCH = 1 << 20, MOST_TRIALS = 32 };

/* A failed read this close above a candidate means that the search has passed the top of the stack. */
enum { FRAME_RECORD_REACH = 64 };

typedef enum { CANDIDATE_FALSE, CANDIDATE_TRUE, CANDIDATE_AMBIGUOUS } Verdict;

typedef struct {
    Walk walk;
    const Frame *frame;
    AddressRange function; /* of `frame`; empty if unknown */
    NativeStack *trial;
    bool passed_a_rival; /* a lower candidate would fit if a chain of tail calls had led here */
} Search;

static Site site_of(const NativeFrame *frame)
{
    return (Site){frame->module, frame->address, frame->is_return};
}

static bool is_in_function(const Search *search, const NativeFrame *frame)
{
    return frame->module == search->frame->site.module &&
           frame->address - frame->is_return - search->function.start <
               search->function.end - search->function.start;
}

static Call call_of(const NativeFrame *frame)
{
    if (!frame->module || !frame->is_return)
        return (Call){CALL_INDIRECT, 0};
    Code code = module_code_at(frame->module, frame->address - 1);
    return call_before(&code, frame->address);
}

static bool calls_function(const Search *search, const NativeFrame *frame)
{
    Call call = call_of(frame);
    return call.kind == CALL_DIRECT && frame->module == search->frame->site.module &&
           call.address == search->function.start;
}

/* Follows a linker stub through its slot, and a function through one tail call. */
Link link_between(Walk *walk, const Frame *frame, AddressRange function, const Frame *caller)
{
    if (caller->rule->is_trampoline)
        return LINK_INDIRECT;
    Module *module = caller->site.module;
    Call call = call_of(&(NativeFrame){module, caller->site.address, .is_return = true});
    if (call.kind == CALL_DIRECT) {
        Code code = module_code_at(module, call.address);
        AddressRange callee;
        if (module == frame->site.module &&
            (call.address == function.start ||
             (rules_function_at(walk->rules, (Site){module, call.address, false}, &callee) &&
              arch_jumps_to(&code, callee, function.start))))
            return LINK_TO_IT;
        call = stub_in_file(module_file(module), call.address);
        if (call.kind != CALL_VIA_SLOT)
            return LINK_TO_OTHER;
    }
    uint64_t destination = 0;
    if (call.kind == CALL_VIA_SLOT &&
        memory_read(walk->stepper.reader->capture->tid, caller->bias + call.address, &destination,
                    caller->registers.word_size))
        return destination == frame->bias + function.start ? LINK_TO_IT : LINK_TO_OTHER;
    return call.kind == CALL_NONE ? LINK_NONE : LINK_INDIRECT;
}

/* The caller that this frame pointer would give, if a call precedes its address. */
static bool caller_given(Search *search, uint64_t fp, Frame *caller, StepResult *result)
{
    Walk *walk = &search->walk;
    Registers registers = search->frame->registers;
    registers_set(&registers, walk->stepper.fp, fp);
    *result = step_by_rule(&walk->stepper, &search->frame->rule->frame, &registers, &caller->registers);
    uint64_t pc = caller->registers.pc;
    CodeRange range;
    if (*result != STEP_DONE || caller->registers.value[walk->stepper.sp] <= fp ||
        !space_locate(walk->space, pc - 1, ADDRESS_GUESSED, &range))
        return false;
    return walk_enter(walk, caller, true) && (caller->rule->follows_call || caller->rule->is_trampoline);
}

static bool in_c_library(Search *search, const NativeFrame *frame)
{
    return rules_find(search->walk.rules, site_of(frame))->in_c_library;
}

/* `trial` holds the callers that the candidate leads to, all the way to the root. */
static Verdict judge(Search *search, Link link)
{
    const NativeStack *trial = search->trial;
    bool recurs = is_in_function(search, &trial->frames[0]), has_rival = false;
    for (size_t i = 1; i < trial->count; i++) {
        const NativeFrame *frame = &trial->frames[i];
        /* The real call of this function has overwritten the return address of an earlier call. */
        if (calls_function(search, frame) && !is_in_function(search, frame - 1))
            return CANDIDATE_FALSE;
        recurs |= is_in_function(search, frame);
        has_rival |=
            call_of(frame).kind == CALL_INDIRECT && i + 1 < trial->count && !in_c_library(search, frame - 1);
    }
    if (link == LINK_TO_OTHER) {
        search->passed_a_rival |= !recurs;
        return CANDIDATE_FALSE;
    }
    /* Either the function is recursive, or these are calls that it made before its alloca. */
    if (recurs)
        return link == LINK_INDIRECT && in_c_library(search, &trial->frames[0]) ? CANDIDATE_FALSE
                                                                                : CANDIDATE_AMBIGUOUS;
    return link == LINK_TO_IT || (!has_rival && !search->passed_a_rival) ? CANDIDATE_TRUE
                                                                         : CANDIDATE_AMBIGUOUS;
}

static bool search_stack(Search *search, FrameSpan span, uint64_t *fp)
{
    Walk *walk = &search->walk;
    uint64_t sp = search->frame->registers.value[walk->stepper.sp];
    bool only_aligned = span.most != UINT32_MAX;
    uint64_t most = only_aligned ? span.most : (uint64_t)span.least + LONGEST_SEARCH;
    unsigned trials = 0;
    for (uint64_t distance = span.least; distance <= most && trials < MOST_TRIALS;
         distance += search->frame->registers.word_size) {
        Frame caller = {0};
        StepResult result = STEP_DONE;
        *fp = sp + distance;
        if (!caller_given(search, *fp, &caller, &result)) {
            if (result == STEP_NO_MEMORY && walk->stepper.reader->missed - *fp < FRAME_RECORD_REACH)
                break;
            continue;
        }
        Link link = link_between(walk, search->frame, search->function, &caller);
        trials++;
        search->trial->count = 0;
        walk_from(walk, &caller, search->trial);
        if (search->trial->end != UNWIND_AT_ROOT && search->trial->end != UNWIND_TOO_DEEP) {
            search->passed_a_rival |= link == LINK_TO_IT;
            continue;
        }
        Verdict verdict = only_aligned ? CANDIDATE_TRUE : judge(search, link);
        if (verdict != CANDIDATE_FALSE)
            return verdict == CANDIDATE_TRUE;
    }
    return false;
}

bool recover_frame_pointer(Walk *walk, Frame *frame, NativeStack *scratch)
{
    if (registers_have(&frame->registers, walk->stepper.fp) ||
        frame->rule->frame.cfa.base != walk->stepper.fp)
        return false;
    FrameSpan span = rules_frame_span(walk->rules, frame->site);
    uint64_t fp = frame->registers.value[walk->stepper.sp] + span.least;
    if (span.least != span.most) {
        Search search = {*walk, frame, .trial = scratch};
        search.walk.source = ADDRESS_GUESSED;
        if (frame->rule->kind == RULE_UNKNOWN ||
            !rules_function_at(walk->rules, frame->site, &search.function) ||
            !search_stack(&search, span, &fp))
            return false;
    }
    registers_set(&frame->registers, walk->stepper.fp, fp);
    return true;
}

void walk_recovering(Walk *walk, Frame *frame, NativeStack *stack, NativeStack *scratch)
{
    walk_from(walk, frame, stack);
    while (stack->end == UNWIND_NEEDS_REGISTER && recover_frame_pointer(walk, frame, scratch)) {
        stack->count--;
        walk_from(walk, frame, stack);
    }
}
