#include "unwind/walk.h"

#include "arch/instruction.h"

/* No frame is larger than this, so a step that goes further has gone astray. */
enum { LARGEST_FRAME = 1 << 30, LARGEST_GUESSED_FRAME = 8 << 20 };

static bool locate(Walk *walk, uint64_t address)
{
    return (address >= walk->code.start && address < walk->code.end) ||
           space_locate(walk->space, address, walk->source, &walk->code);
}

bool walk_enter(Walk *walk, Frame *frame, bool is_return)
{
    uint64_t pc = frame->registers.pc;
    if (!locate(walk, pc - is_return))
        return false;
    frame->bias = walk->code.loaded.bias;
    frame->site = (Site){walk->code.loaded.module, pc - frame->bias, is_return};
    frame->rule = rules_find(walk->rules, frame->site);
    return true;
}

/* A return address follows a call, unless a runtime has planted it. */
static bool is_plausible_caller(const Frame *caller, RuleKind by)
{
    const Rule *rule = caller->rule;
    if (rule->follows_call || rule->is_trampoline || by == RULE_SIGNAL)
        return true;
    if (!caller->site.module)
        return by != RULE_INFERRED;
    return rule->in_go ? by != RULE_TABLE : rule->kind == RULE_ROOT && by == RULE_TABLE;
}

/* Stacks grow down, except across a signal or Go's switch to its system stack. */
static bool moves_up(const Walk *walk, const Frame *callee, uint64_t caller_sp, RuleKind by)
{
    uint64_t growth = caller_sp - callee->registers.value[walk->stepper.sp];
    if (by == RULE_SIGNAL || callee->rule->in_go)
        return true;
    return growth <= (by == RULE_UNKNOWN ? LARGEST_GUESSED_FRAME : LARGEST_FRAME) &&
           (growth || !callee->site.is_return);
}

/* With a link register, a frame pointer does not give the caller's stack pointer. The caller's own does. */
static void settle_stack_pointer(const Walk *walk, Frame *caller)
{
    const FrameRule *rule = &caller->rule->frame;
    Registers *registers = &caller->registers;
    unsigned sp = walk->stepper.sp, fp = walk->stepper.fp;
    for (const SavedRegister *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++) {
        if (saved->number != fp || saved->how != SAVED_AT || rule->cfa.base != sp)
            continue;
        int64_t height = saved->offset + (saved->base == BASE_CFA ? (int64_t)rule->cfa.offset : 0);
        if (registers->value[fp] - (uint64_t)height >= registers->value[sp])
            registers->value[sp] = registers->value[fp] - (uint64_t)height;
    }
}

/* Checks a step that a rule of kind `by` has made, and enters the caller if it is plausible. */
static StepResult validate_step(Walk *walk, const Frame *callee, Frame *caller, StepResult result,
                                RuleKind by)
{
    if (result == STEP_NO_MEMORY)
        return moves_up(walk, callee, walk->stepper.reader->missed, by) ? result : STEP_FAILED;
    if (result != STEP_DONE)
        return result;
    if (!moves_up(walk, callee, caller->registers.value[walk->stepper.sp], by))
        return STEP_FAILED;
    /* Coroutine libraries end a stack with a return address of 0, in a slot that their tables describe. */
    if (!caller->registers.pc && by == RULE_TABLE)
        return STEP_AT_ROOT;
    /* Start-up code clears the link register and the frame pointer, and may then jump to a function. */
    if (!caller->registers.pc && by == RULE_INFERRED && arch_link_call_size() &&
        registers_have(&caller->registers, walk->stepper.fp) && !caller->registers.value[walk->stepper.fp])
        return STEP_AT_ROOT;
    return walk_enter(walk, caller, by != RULE_SIGNAL) && is_plausible_caller(caller, by) ? STEP_DONE
                                                                                          : STEP_FAILED;
}

static StepResult step_with(Walk *walk, const Frame *callee, Frame *caller, const FrameRule *rule,
                            RuleKind by)
{
    StepResult result = step_by_rule(&walk->stepper, rule, &callee->registers, &caller->registers);
    return validate_step(walk, callee, caller, result, by);
}

static StepResult step_by_frame_pointer(Walk *walk, const Frame *callee, Frame *caller)
{
    const Registers *registers = &callee->registers;
    unsigned fp = walk->stepper.fp;
    if (callee->rule->in_go && registers_have(registers, fp) && !registers->value[fp])
        return STEP_AT_ROOT;
    FrameRule rule = arch_frame_pointer_rule(registers->word_size);
    StepResult result = step_with(walk, callee, caller, &rule, RULE_UNKNOWN);
    if (result == STEP_DONE && arch_link_call_size())
        settle_stack_pointer(walk, caller);
    return result;
}

/* In a function that keeps no frame pointer, the register is an outer frame's, and following it would leave
 * out callers. So the guess holds only where the caller too is code without tables, as a JIT's runtime is. */
static StepResult guess_by_frame_pointer(Walk *walk, const Frame *callee, Frame *caller)
{
    StepResult result = step_by_frame_pointer(walk, callee, caller);
    bool doubtful = result == STEP_DONE && callee->site.module && !callee->rule->in_go &&
                    caller->rule->kind != RULE_INFERRED && caller->rule->kind != RULE_UNKNOWN;
    return doubtful ? STEP_FAILED : result;
}

/* Whether the caller's call goes to a function of the same module that cannot be the callee. */
static bool calls_elsewhere(const Frame *callee, const Frame *caller)
{
    if (caller->site.module != callee->site.module)
        return false;
    Call call = site_call((Site){caller->site.module, caller->site.address, true});
    return call.kind == CALL_DIRECT && callee->site.address - call.address > LIKELY_ENTRY_DISTANCE;
}

/* Follows a linker stub through its slot, and a function through one tail call. */
CallTarget walk_call_target(Walk *walk, const Frame *frame, AddressRange function, const Frame *caller)
{
    if (caller->rule->is_trampoline)
        return CALLS_INDIRECTLY;
    Module *module = caller->site.module;
    Call call = site_call((Site){module, caller->site.address, true});
    if (call.kind == CALL_DIRECT) {
        Code code = module_code_at(module, call.address);
        AddressRange callee;
        if (module == frame->site.module &&
            (call.address == function.start ||
             (rules_function_at(walk->rules, (Site){module, call.address, false}, &callee) &&
              arch_jumps_to(&code, callee, function.start))))
            return CALLS_IT;
        call = stub_in_file(module_file(module), call.address);
        if (call.kind != CALL_VIA_SLOT)
            return CALLS_OTHER;
    }
    uint64_t destination = 0;
    if (call.kind == CALL_VIA_SLOT &&
        memory_read(walk->stepper.reader->capture->memory, caller->bias + call.address, &destination,
                    caller->registers.word_size))
        return destination == frame->bias + function.start ? CALLS_IT : CALLS_OTHER;
    return call.kind == CALL_NONE ? CALLS_NOTHING : CALLS_INDIRECTLY;
}

/* Whether `slot` holds a return from the switch, into a function whose frame reaches just to the frame
 * pointer. */
static bool enter_go_candidate(Walk *walk, const Frame *callee, uint64_t entry, uint64_t slot,
                               Frame *candidate)
{
    const Stepper *stepper = &walk->stepper;
    uint64_t pc = 0, fp = callee->registers.value[stepper->fp], sp = slot + sizeof pc;
    if (!stack_reader_read(stepper->reader, slot, &pc))
        return false;
    Call call = site_call((Site){callee->site.module, pc - callee->bias, true});
    if (call.kind != CALL_DIRECT || call.address != entry)
        return false;
    candidate->registers = (Registers){.word_size = sizeof pc, .pc = pc};
    registers_set(&candidate->registers, stepper->sp, sp);
    registers_set(&candidate->registers, stepper->fp, fp);
    if (!walk_enter(walk, candidate, true))
        return false;
    FrameSpan span = rules_frame_span(walk->rules, candidate->site);
    return span.least == span.most && span.least == fp - sp;
}

/* Before Go 1.21, systemstack and asmcgocall have no frame on x86-64. Once they are on the system stack, the
 * frame pointer is their caller's, and the address that they return to lies somewhere below it. This searches
 * for that address, and fails rather than leave the caller out. */
static StepResult step_over_go_switch(Walk *walk, const Frame *callee, Frame *caller)
{
    const Stepper *stepper = &walk->stepper;
    if (!registers_have(&callee->registers, stepper->fp))
        return STEP_NO_REGISTER;
    uint64_t fp = callee->registers.value[stepper->fp], word = 0;
    if (!fp)
        return STEP_AT_ROOT;
    /* A thread that was on the system stack already has not switched. */
    uint64_t sp = callee->registers.value[stepper->sp];
    uint64_t lowest = fp - sp < LARGEST_SWITCHING_FRAME ? sp : fp - LARGEST_SWITCHING_FRAME;
    Frame outer = {.registers.word_size = sizeof word};
    if (!stack_reader_read(stepper->reader, lowest, &word) ||
        !stack_reader_read(stepper->reader, fp + sizeof word, &outer.registers.pc))
        return STEP_NO_MEMORY;
    AddressRange own, function;
    if (!rules_function_at(walk->rules, callee->site, &own) || !walk_enter(walk, &outer, true))
        return STEP_FAILED;

    /* An earlier callee of `outer` may have left a fitting address too. */
    size_t fitting = 0;
    for (uint64_t slot = lowest; slot < fp; slot += sizeof word) {
        Frame candidate;
        if (enter_go_candidate(walk, callee, own.start, slot, &candidate) &&
            rules_function_at(walk->rules, candidate.site, &function) &&
            walk_call_target(walk, &candidate, function, &outer) != CALLS_OTHER) {
            *caller = candidate;
            fitting++;
        }
    }
    return fitting == 1 ? STEP_DONE : STEP_FAILED;
}

/* Whether the call that returns to the caller could have led to generated code: by a pointer, or through a
 * function that only passes it on. Code without tables is a JIT's own runtime, which jumps as it likes. */
static bool may_enter_generated_code(Walk *walk, const Frame *caller)
{
    enum { LARGEST_THUNK = 512 };
    Call call = site_call(caller->site);
    AddressRange target;
    if (call.kind != CALL_DIRECT || caller->rule->kind != RULE_TABLE ||
        !rules_function_at(walk->rules, (Site){caller->site.module, call.address, false}, &target))
        return true;
    Code code = module_code_at(caller->site.module, target.start);
    for (uint64_t at = target.start; at < target.end && target.end - target.start <= LARGEST_THUNK;) {
        Instruction it = instruction_at(&code, at);
        if (it.operation == OP_JUMP_COMPUTED || it.operation == OP_JUMP_VIA_SLOT)
            return true;
        at = it.next;
    }
    return false;
}

/* Generated code leaves the frame pointer alone, or pushes it. */
static uint64_t likely_frame_pointer(Walk *walk, const Frame *callee, uint64_t slot)
{
    const Registers *registers = &callee->registers;
    uint64_t fp = registers->value[walk->stepper.fp];
    for (uint64_t at = registers->value[walk->stepper.sp]; fp - slot > LARGEST_GUESSED_FRAME && at < slot;
         at += registers->word_size)
        stack_reader_read(walk->stepper.reader, at, &fp);
    return fp;
}

/* The frame that `slot` would return to, if it holds an address after a call. */
static bool enter_searched_caller(Walk *walk, const Frame *callee, uint64_t slot, Frame *caller)
{
    const Stepper *stepper = &walk->stepper;
    uint64_t sp = slot + callee->registers.word_size;
    caller->registers = (Registers){.word_size = callee->registers.word_size};
    registers_set(&caller->registers, stepper->sp, sp);
    AddressSource source = walk->source;
    walk->source = ADDRESS_GUESSED;
    bool is_code =
        stack_reader_read(stepper->reader, slot, &caller->registers.pc) && walk_enter(walk, caller, true);
    walk->source = source;
    if (!is_code || !caller->rule->follows_call)
        return false;
    FrameSpan span = rules_frame_span(walk->rules, caller->site);
    registers_set(&caller->registers, stepper->fp,
                  span.least == span.most ? sp + span.least : likely_frame_pointer(walk, callee, slot));
    return true;
}

/* Whether unwinding by tables from one frame comes to the other. */
static bool leads_to(Walk *walk, Frame frame, const Frame *goal)
{
    unsigned sp = walk->stepper.sp;
    for (Frame next; frame.registers.value[sp] < goal->registers.value[sp]; frame = next)
        if (frame.rule->kind != RULE_TABLE ||
            step_with(walk, &frame, &next, &frame.rule->frame, RULE_TABLE) != STEP_DONE)
            return false;
    return frame.registers.value[sp] == goal->registers.value[sp] && frame.registers.pc == goal->registers.pc;
}

/* Whether frames below `end` lead to the one that it returns to, which is then not the callee's caller. */
static bool has_frames_below(Walk *walk, const Frame *callee, uint64_t end, const Frame *found)
{
    Frame below;
    for (uint64_t slot = callee->registers.value[walk->stepper.sp]; slot < end;
         slot += callee->registers.word_size)
        if (enter_searched_caller(walk, callee, slot, &below) && leads_to(walk, below, found))
            return true;
    return false;
}

/* The first address on the stack that follows a call through a pointer may be stale. It counts only if its
 * own caller calls just that function, or if it is CPython's eval loop, whose JIT has no frames worth
 * showing. */
static bool search_past_generated_code(Walk *walk, const Frame *callee, uint64_t limit, Frame *caller)
{
    enum { MOST_WORDS = 256 };
    bool skipped_generated = false;
    for (uint64_t i = 0, slot = callee->registers.value[walk->stepper.sp]; i < MOST_WORDS && slot < limit;
         i++, slot += callee->registers.word_size) {
        if (!enter_searched_caller(walk, callee, slot, caller) || site_call(caller->site).kind == CALL_DIRECT)
            continue;
        skipped_generated |= !caller->site.module;
        Frame outer;
        AddressRange function;
        if (!rules_function_at(walk->rules, caller->site, &function) || caller->rule->kind != RULE_TABLE ||
            step_with(walk, caller, &outer, &caller->rule->frame, RULE_TABLE) != STEP_DONE)
            continue;
        if (rules_is_in_eval_loop(walk->rules, caller->site))
            return true;
        CallTarget target = walk_call_target(walk, caller, function, &outer);
        if (target == CALLS_IT || target == CALLS_INDIRECTLY)
            return target == CALLS_IT && !skipped_generated && !has_frames_below(walk, callee, slot, caller);
    }
    return false;
}

/* Where generated code keeps no frame pointer, the register is an outer frame's, or anything. */
static StepResult step_out_of_generated_code(Walk *walk, const Frame *callee, Frame *caller)
{
    StepResult result = step_by_frame_pointer(walk, callee, caller);
    if (result == STEP_DONE && !may_enter_generated_code(walk, caller))
        result = STEP_FAILED;
    if ((result == STEP_DONE && caller->rule->kind != RULE_TABLE) || result == STEP_NO_REGISTER ||
        arch_link_call_size())
        return result;
    Frame nearer;
    uint64_t limit = result == STEP_DONE ? callee->registers.value[walk->stepper.fp] : UINT64_MAX;
    if (!search_past_generated_code(walk, callee, limit, &nearer) ||
        (result == STEP_DONE && !leads_to(walk, nearer, caller)))
        return result;
    *caller = nearer;
    return STEP_DONE;
}

static bool is_root(const Frame *frame)
{
    if (!frame->rule->after_clone)
        return frame->rule->kind == RULE_ROOT;
    unsigned result = arch_result_register();
    return registers_have(&frame->registers, result) && !frame->registers.value[result];
}

StepResult walk_step(Walk *walk, const Frame *callee, Frame *caller)
{
    const Rule *rule = callee->rule;
    RuleKind kind = rule->kind;
    if (is_root(callee))
        return STEP_AT_ROOT;
    if (walk->method == UNWIND_FRAME_POINTER && kind != RULE_SIGNAL && !rule->in_c_library && !rule->in_go &&
        !rule_returns_by_register(rule))
        return step_by_frame_pointer(walk, callee, caller);
    if (kind == RULE_GO_SWITCH)
        return step_over_go_switch(walk, callee, caller);
    if (kind == RULE_UNKNOWN)
        return (callee->site.module ? guess_by_frame_pointer : step_out_of_generated_code)(walk, callee,
                                                                                           caller);
    bool forced = walk->method == UNWIND_LIBUNWIND && rule->in_eh_frame &&
                  arch_libunwind_walks(callee->registers.word_size);
    if (forced || kind == RULE_EXPRESSION) {
        StepResult result = libunwind_step(walk->libunwind, &walk->stepper, callee->site, &callee->registers,
                                           &caller->registers);
        /* With a link register, libunwind takes a frame for a leaf if it cannot run its row, as where the
         * return address is signed. */
        unsigned sp = walk->stepper.sp;
        bool gave_up = arch_link_call_size() &&
                       (result != STEP_DONE || caller->registers.value[sp] == callee->registers.value[sp]);
        if (!gave_up && (forced || result != STEP_FAILED))
            return validate_step(walk, callee, caller, result, RULE_TABLE);
        if (kind == RULE_EXPRESSION)
            kind = RULE_INFERRED;
    }
    StepResult result = step_with(walk, callee, caller, &rule->frame, kind);
    /* A frame pointer holds wherever the function began, and a JIT's runtime enters many by a jump. */
    if (result == STEP_DONE && rule->entry_is_guessed && rule->frame.cfa.base != walk->stepper.fp &&
        calls_elsewhere(callee, caller))
        return STEP_FAILED;
    if (result != STEP_FAILED || kind != RULE_INFERRED)
        return result;
    return (callee->site.module ? guess_by_frame_pointer : step_out_of_generated_code)(walk, callee, caller);
}

/* Asking for more of the stack is of use only if the address can be read. */
static UnwindEnd end_after(const Walk *walk, StepResult result)
{
    const StackReader *reader = walk->stepper.reader;
    const Capture *capture = reader->capture;
    uint64_t word = 0;
    if (result == STEP_NO_MEMORY && !capture->asleep &&
        (!capture->memory.read ||
         memory_read(capture->memory, reader->missed, &word, capture->registers.word_size)))
        return UNWIND_OUT_OF_COPY;
    return result == STEP_AT_ROOT       ? UNWIND_AT_ROOT
           : result == STEP_NO_REGISTER ? UNWIND_NEEDS_REGISTER
                                        : UNWIND_LOST;
}

static void append(NativeStack *stack, const Walk *walk, const Frame *frame)
{
    stack->frames[stack->count++] =
        (NativeFrame){frame->site.module, frame->site.address, frame->registers.value[walk->stepper.sp],
                      frame->site.is_return && !frame->rule->is_trampoline};
}

/* The hot loop: does in place what walk_step would, for as long as plain rules lead to calls that were met
 * before in the same mapping. It leaves all else, and every failure, to walk_step. */
static void walk_plain_frames(Walk *walk, Frame *frame, NativeStack *stack)
{
    const CodeRange code = walk->code;
    Registers *registers = &frame->registers;
    if (walk->method != UNWIND_AUTO || registers->word_size != sizeof(uint64_t) || !code.loaded.module)
        return;
    const Map *known = rules_known_in(walk->rules, code.loaded.module);
    const Stepper stepper = walk->stepper;
    while (frame->rule->plain_size && stack->count < MAX_NATIVE_FRAMES - 1) {
        const FrameRule *rule = &frame->rule->frame;
        if (!registers_have(registers, rule->cfa.base))
            return;
        int64_t lowest = frame->rule->plain_offset;
        uint64_t cfa = registers->value[rule->cfa.base] + (uint64_t)(int64_t)rule->cfa.offset;
        if (cfa - registers->value[stepper.sp] - 1 >= LARGEST_FRAME)
            return;
        const uint8_t *bytes =
            stack_reader_peek(stepper.reader, cfa + (uint64_t)lowest, frame->rule->plain_size);
        if (!bytes)
            return;
        uint64_t pc =
            arch_unsigned_address(word_at(bytes + (rule->return_address.offset - lowest), sizeof pc));
        Site site = {code.loaded.module, pc - code.loaded.bias, true};
        const uint64_t *found = pc > code.start && pc <= code.end ? map_find(known, site_key(site)) : NULL;
        const Rule *next = found ? (const Rule *)(uintptr_t)*found : NULL;
        if (!next || !next->follows_call)
            return;

        append(stack, walk, frame);
        registers->pc = pc;
        registers->known &= stepper.preserved;
        registers_set(registers, stepper.sp, cfa);
        for (const SavedRegister *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++)
            registers_set(registers, saved->number, word_at(bytes + (saved->offset - lowest), sizeof pc));
        frame->site = site;
        frame->bias = code.loaded.bias;
        frame->rule = next;
    }
}

void walk_from(Walk *walk, Frame *frame, NativeStack *stack)
{
    Frame other, *callee = frame, *caller = &other;
    stack->end = UNWIND_TOO_DEEP;
    stack->gap = 0;
    for (size_t left_out = 0; left_out < MOST_NATIVE_STEPS;) {
        if (stack->count == MAX_NATIVE_FRAMES) {
            enum { QUARTER = MAX_NATIVE_FRAMES / 4 };
            stack->gap = 2 * (size_t)QUARTER;
            stack->count -= QUARTER;
            memmove(stack->frames + stack->gap, stack->frames + stack->count,
                    QUARTER * sizeof *stack->frames);
            left_out += QUARTER;
        }
        walk_plain_frames(walk, callee, stack);
        append(stack, walk, callee);
        if (callee->rule->in_go)
            stack->has_go = true;
        StepResult result = walk_step(walk, callee, caller);
        if (result != STEP_DONE) {
            stack->end = end_after(walk, result);
            break;
        }
        Frame *done = callee;
        callee = caller;
        caller = done;
    }
    if (callee != frame)
        *frame = *callee;
}
