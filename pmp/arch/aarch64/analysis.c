/* The layout of an ARM64 frame, from the instructions on a path through its function. */
#include "arch/aarch64/cpu.h"
#include "arch/calls.h"
#include "arch/path_search.h"

const SearchStyle search_style = {.defers_calls = true, .counts_whole_paths = true};

bool machine_stack_has_grown(const Machine *machine)
{
    return machine->value[SP].offset != 0;
}

/* `seen` holds the offset of sp, and above it whether there is a frame. Only the first visit goes on. */
bool path_visit(EntrySearch *search, Path *path, uint64_t *seen)
{
    const uint64_t bare = 1ULL << 32, framed = 2ULL << 32;
    Value sp = path->machine.value[SP];
    uint64_t state = (machine_has_frame(&path->machine) ? framed : bare) | (uint32_t)sp.offset;
    search->sp_varies |= sp.kind != VALUE_SUM;
    search->sp_differs |= *seen >= framed && state >= framed && *seen != state;
    if (*seen)
        return false;
    *seen = state;
    return true;
}

/* Only Go keeps its frame pointer below the stack pointer. Before 1.21 it leaves the saved ones pointing into
 * the old stack when it moves one, so they are not to be followed. */
static bool has_sound_frame(const Machine *machine)
{
    Value sp = machine->value[SP];
    return machine_has_frame(machine) && !(sp.kind == VALUE_SUM && machine->value[FP].offset < sp.offset);
}

/* The return address may be only in another register, whose value a walk seldom has. The rule then ends the
 * walk, which is better than a guess by a frame pointer that this function has not set. */
static bool find_return_address(const Machine *machine, bool is_return, SavedRegister *source)
{
    Value slot = machine_saved_at(machine, LR);
    if (slot.kind) {
        *source = saved_at(0, BASE_CFA, slot.offset);
        return true;
    }
    for (unsigned number = is_return ? FP : LR; number > X0; number--) {
        *source = saved_as(0, number, 0);
        if (value_is_original(machine->value[number], LR))
            return true;
    }
    return false;
}

bool machine_rule_since_entry(const Machine *machine, bool is_return, FrameRule *rule)
{
    unsigned base = has_sound_frame(machine) ? FP : SP;
    Value value = machine->value[base];
    *rule = (FrameRule){.cfa = saved_as(0, base, -value.offset)};
    if (!value_is(value, VALUE_SUM, SP) || value.offset > 0 ||
        !find_return_address(machine, is_return, &rule->return_address))
        return false;
    for (unsigned number = FIRST_PRESERVED; number <= FP; number++) {
        Value slot = machine_saved_at(machine, number);
        if (slot.kind)
            rule->saved[rule->saved_count++] = saved_at(number, BASE_CFA, slot.offset);
        else if (!value_is_original(machine->value[number], number))
            rule->saved[rule->saved_count++] = saved_nowhere(number);
    }
    return true;
}

FrameSpan arch_frame_span(const Code *code, AddressRange function, uint64_t pc, bool is_return)
{
    EntrySearch search = {code, function, pc, is_return, .is_thorough = true, .budget = FUNCTION_BUDGET};
    if (!search_from_entry(&search) || !machine_has_frame(&search.at_pc) || search.sp_differs)
        return ANY_FRAME_SPAN;
    Value sp = search.at_pc.value[SP], fp = search.at_pc.value[FP];
    if (sp.base != SP || sp.offset > fp.offset)
        return ANY_FRAME_SPAN;
    uint32_t least = (uint32_t)(fp.offset - sp.offset);
    return (FrameSpan){least, search.sp_varies ? UINT32_MAX : least};
}

/* Only a run from the true entry can save the link register before a call has overwritten it. */
bool arch_rule_from_likely_entry(const Code *code, uint64_t pc, bool is_return, FrameRule *rule)
{
    size_t budget = GUESS_BUDGET;
    bool saves_link = false;
    for (uint64_t entry = pc - INSTRUCTION_SIZE;
         budget && entry >= code->start && pc - entry <= LIKELY_ENTRY_DISTANCE; entry -= INSTRUCTION_SIZE) {
        Instruction first = instruction_at(code, entry),
                    before = instruction_at(code, entry - INSTRUCTION_SIZE);
        saves_link |= first.operation == OP_STORE && (first.target == LR || first.second == LR);
        if (!saves_link || (falls_through(&before) && !is_call(&before) && before.operation != OP_NOP))
            continue;
        EntrySearch search = {code, {entry, pc + LIKELY_ENTRY_DISTANCE}, pc, is_return, .budget = budget};
        if (search_from_entry(&search) && machine_saved_at(&search.at_pc, LR).kind)
            return machine_rule_since_entry(&search.at_pc, is_return, rule);
        budget = search.budget;
    }
    return false;
}

/* Until the frame pointer is set, the caller's is in it, and the return address in the link register. */
bool arch_rule_in_frame_setup(const Code *code, uint64_t pc, FrameRule *rule)
{
    Instruction it = instruction_at(code, pc);
    if (it.operation == OP_NOP)
        it = instruction_at(code, pc + INSTRUCTION_SIZE);
    bool pushes = it.operation == OP_STORE && it.target == FP && it.second == LR && it.advance < 0;
    bool links = it.operation == OP_ADD && it.target == FP && it.base == SP && !it.amount;
    *rule = (FrameRule){.cfa = saved_as(0, SP, links ? 2 * WORD : 0), .return_address = saved_as(0, LR, 0)};
    return pushes || links;
}

bool arch_runs_straight_to(const Code *code, uint64_t start, uint64_t pc, bool is_return)
{
    enum { FEW_BYTES = 128 };
    if (pc - start > FEW_BYTES)
        return false;
    for (uint64_t address = start; address < pc; address += INSTRUCTION_SIZE) {
        Instruction it = instruction_at(code, address);
        /* A call may never return, so what follows it may be another function. */
        if (is_call(&it) || !falls_through(&it))
            return is_call(&it) && is_return && address + INSTRUCTION_SIZE == pc;
    }
    return true;
}

/* A path that runs on into another function, after a call that never returns, needs no watching: it returns
 * through the link register that the call overwrote, and so gives no rule. */
void path_run(const Code *code, Path *path, const Instruction *it)
{
    (void)code;
    machine_run(&path->machine, it);
}

static SavedRegister source_of(unsigned number, Value value)
{
    if (value.kind == VALUE_LOADED)
        return saved_at(number, value.base, value.offset);
    return value.kind == VALUE_SUM ? saved_as(number, value.base, value.offset) : saved_nowhere(number);
}

bool path_rule_at_return(const Path *path, FrameRule *rule)
{
    const Machine *machine = &path->machine;
    Value sp = machine->value[SP], link = machine->value[LR];
    if ((!value_is(sp, VALUE_SUM, SP) && !value_is(sp, VALUE_SUM, FP)) || sp.offset < 0 ||
        (link.kind != VALUE_LOADED && !value_is_original(link, LR)))
        return false;
    *rule = (FrameRule){.cfa = source_of(0, sp), .return_address = source_of(0, link)};
    for (unsigned number = FIRST_PRESERVED; number <= FP; number++)
        if (!value_is_original(machine->value[number], number))
            rule->saved[rule->saved_count++] = source_of(number, machine->value[number]);
    return true;
}

static bool is_stub(const Code *code, uint64_t address)
{
    return address >= code->start && address < code->end &&
           arch_stub_at(code->bytes + (address - code->start), code->end - address, address, 0, WORD).kind ==
               CALL_VIA_SLOT;
}

/* A computed jump that follows an epilogue is a tail call; any other goes through a jump table. */
bool path_leaves_function(const Code *code, const Path *path, const Instruction *it, Operation previous)
{
    (void)previous;
    return it->operation == OP_RETURN || (it->operation == OP_JUMP && is_stub(code, it->destination)) ||
           (it->operation == OP_JUMP_COMPUTED && path->machine.value[LR].kind == VALUE_LOADED &&
            path->machine.value[SP].offset > 0);
}

/* The first entry of a PLT, which leads to the dynamic linker, pushes before it looks like the rest. */
static int32_t pushed_at(const Code *code, uint64_t address)
{
    Instruction push = instruction_at(code, address);
    bool pushes = push.operation == OP_STORE && push.base == SP && push.target == X16;
    return pushes ? (int32_t)-push.advance : 0;
}

bool arch_rule_in_stub(const Code *code, uint64_t pc, FrameRule *rule)
{
    *rule = (FrameRule){.cfa = saved_as(0, SP, 0), .return_address = saved_as(0, LR, 0)};
    uint64_t past_pad = instruction_at(code, pc).operation == OP_NOP ? pc + INSTRUCTION_SIZE : pc;
    if (pushed_at(code, past_pad))
        return is_stub(code, past_pad + INSTRUCTION_SIZE);
    uint64_t start = pc;
    while (!is_stub(code, start)) {
        start -= INSTRUCTION_SIZE;
        Instruction earlier = instruction_at(code, start);
        if (pc - start >= STUB_LOOKAHEAD || !falls_through(&earlier))
            return false;
    }
    rule->cfa.offset = pushed_at(code, start - INSTRUCTION_SIZE);
    return true;
}
