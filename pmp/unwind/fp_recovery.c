/* The prologue usually gives the distance from the stack pointer. After alloca or alignment it gives only a
 * least one, and the stack is searched from there. The space that they took still holds the frames of calls
 * that have returned, so a candidate counts only if its callers fit and no other candidate does. */
#include "unwind/fp_recovery.h"

#include <string.h>

#include "base/text.h"

enum { LONGEST_SEARCH = 1 << 20, MOST_TRIALS = 32 };

/* A failed read this close above a candidate means that the search has passed the top of the stack. */
enum { FRAME_RECORD_REACH = 64 };

typedef enum { TRIAL_WHOLE, TRIAL_FAILED, TRIAL_PAST_THE_STACK, TRIAL_ONE_TOO_MANY } Trial;
typedef enum { CANDIDATE_FALSE, CANDIDATE_TRUE, CANDIDATE_AMBIGUOUS } Verdict;

typedef struct {
    Walk walk;
    const Frame *frame;
    AddressRange function; /* of `frame`; empty if unknown */
    NativeStack *trial;
    unsigned trials;
    bool saw_other_candidate; /* another candidate could be the true one, as after a chain of tail calls */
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

static bool calls_function(const Search *search, const NativeFrame *frame)
{
    Call call = site_call(site_of(frame));
    return call.kind == CALL_DIRECT && frame->module == search->frame->site.module &&
           call.address == search->function.start;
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

/* Whether the real call of this function has overwritten a return address among the trial's callers. */
static bool is_overwritten(const Search *search)
{
    const NativeStack *trial = search->trial;
    for (size_t i = 1; i < trial->count; i++)
        if (calls_function(search, &trial->frames[i]) && !is_in_function(search, &trial->frames[i - 1]))
            return true;
    return false;
}

/* Walks from this frame pointer, and leaves the callers that it leads to in `trial`. */
static Trial try_candidate(Search *search, uint64_t fp, CallTarget *target)
{
    Walk *walk = &search->walk;
    Frame caller = {0};
    StepResult result = STEP_DONE;
    if (!caller_given(search, fp, &caller, &result))
        return result == STEP_NO_MEMORY && walk->stepper.reader->missed - fp < FRAME_RECORD_REACH
                   ? TRIAL_PAST_THE_STACK
                   : TRIAL_FAILED;
    if (++search->trials > MOST_TRIALS)
        return TRIAL_ONE_TOO_MANY;
    *target = walk_call_target(walk, search->frame, search->function, &caller);
    search->trial->count = 0;
    walk_from(walk, &caller, search->trial);
    if (search->trial->end == UNWIND_AT_ROOT || search->trial->end == UNWIND_TOO_DEEP)
        return is_overwritten(search) ? TRIAL_FAILED : TRIAL_WHOLE;
    search->saw_other_candidate |= *target == CALLS_IT;
    return TRIAL_FAILED;
}

/* Whether the trial's callers are only those that start a program or a thread. */
static bool is_start_up(Search *search)
{
    for (size_t i = 0; i + 1 < search->trial->count; i++)
        if (!in_c_library(search, &search->trial->frames[i]))
            return false;
    return true;
}

/* glibc 2.41 names a thread's stack just before it calls the thread's function, and those frames stay behind.
 * They lead to clone. The loader's stale chains do not: they end deep in the stack, at some zero. */
static bool precedes_thread_function(Search *search)
{
    const NativeFrame *root = &search->trial->frames[search->trial->count - 1];
    return root->module && !strcmp(text_base_name(module_path(root->module)), "libc.so.6") &&
           rules_find(search->walk.rules, site_of(root))->kind == RULE_ROOT && is_start_up(search);
}

static Verdict judge(Search *search, CallTarget target)
{
    const NativeStack *trial = search->trial;
    bool recurs = is_in_function(search, &trial->frames[0]), has_other_candidate = false;
    for (size_t i = 1; i < trial->count; i++) {
        const NativeFrame *frame = &trial->frames[i];
        recurs |= is_in_function(search, frame);
        has_other_candidate |= site_call(site_of(frame)).kind == CALL_INDIRECT && i + 1 < trial->count &&
                               !in_c_library(search, frame - 1);
    }
    if (target == CALLS_OTHER) {
        search->saw_other_candidate |= !recurs && !precedes_thread_function(search);
        return CANDIDATE_FALSE;
    }
    /* Either the function is recursive, or these are calls that it made before its alloca. */
    if (recurs)
        return target == CALLS_INDIRECTLY && in_c_library(search, &trial->frames[0]) ? CANDIDATE_FALSE
                                                                                     : CANDIDATE_AMBIGUOUS;
    if (target == CALLS_IT || (!has_other_candidate && !search->saw_other_candidate))
        return CANDIDATE_TRUE;
    /* The loader's start-up leaves such frames deep in the stack. A call that names the function outranks
     * them. */
    search->saw_other_candidate = true;
    return is_start_up(search) ? CANDIDATE_FALSE : CANDIDATE_AMBIGUOUS;
}

static bool search_after_alloca(Search *search, uint64_t lowest, uint64_t *fp)
{
    for (*fp = lowest; *fp - lowest <= LONGEST_SEARCH; *fp += search->frame->registers.word_size) {
        CallTarget target = CALLS_NOTHING;
        Trial trial = try_candidate(search, *fp, &target);
        if (trial == TRIAL_FAILED)
            continue;
        if (trial != TRIAL_WHOLE)
            return false;
        Verdict verdict = judge(search, target);
        if (verdict != CANDIDATE_FALSE)
            return verdict == CANDIDATE_TRUE;
    }
    return false;
}

/* Aligning leaves a gap that is short enough to try all of it. A call that names the function decides.
 * Otherwise the lowest candidate stands if it is alone, or if it calls through a pointer and no other can. */
static bool search_alignment_gap(Search *search, uint64_t lowest, uint32_t size, uint64_t *fp)
{
    CallTarget first = CALLS_NOTHING;
    bool first_is_own_code = false;
    for (uint64_t at = lowest; at - lowest <= size; at += search->frame->registers.word_size) {
        CallTarget target = CALLS_NOTHING;
        Trial trial = try_candidate(search, at, &target);
        if (trial == TRIAL_ONE_TOO_MANY)
            return false;
        if (trial != TRIAL_WHOLE)
            continue;
        if (target == CALLS_IT) {
            *fp = at;
            return true;
        }
        if (first == CALLS_NOTHING) {
            first = target;
            first_is_own_code = !in_c_library(search, &search->trial->frames[0]);
            *fp = at;
            continue;
        }
        /* Start-up code enters the program once, so no frame of the program's own is stale there. */
        bool could_call = target == CALLS_INDIRECTLY && !(first_is_own_code && is_start_up(search));
        search->saw_other_candidate |= could_call || first == CALLS_OTHER;
    }
    return first != CALLS_NOTHING && !search->saw_other_candidate;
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
        if (frame->rule->kind == RULE_UNKNOWN || frame->rule->kind == RULE_GO_SWITCH ||
            !rules_function_at(walk->rules, frame->site, &search.function))
            return false;
        bool found = span.most == UINT32_MAX ? search_after_alloca(&search, fp, &fp)
                                             : search_alignment_gap(&search, fp, span.most - span.least, &fp);
        if (!found)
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
