/* The layout of an x86 frame, from the instructions on a path through its function. */
#include "arch/calls.h"
#include "arch/path_search.h"
#include "arch/x86_64/cpu.h"

enum { STACK_ALIGNMENT = 16, FUNCTION_ALIGNMENT = 16 };

const SearchStyle search_style = {.skips_padding = true};

bool machine_stack_has_grown(const Machine *machine)
{
    Value sp = machine->value[RSP];
    return !value_is(sp, VALUE_SUM, RSP) || sp.offset < 0;
}

/* `seen` holds the offset of sp, and above it how well that is known. Where paths with a frame disagree on
 * sp, a thorough search goes over the code again with the higher one as an upper bound. */
bool path_visit(EntrySearch *search, Path *path, uint64_t *seen)
{
    const uint64_t fixed = 1ULL << 32, aligned = 2ULL << 32, varies = 3ULL << 32;
    Machine *machine = &path->machine;
    Value *sp = &machine->value[RSP];
    uint64_t state = sp->kind == VALUE_SUM ? fixed : machine->slack == UNBOUNDED ? varies : aligned;
    state |= (uint32_t)sp->offset;
    if (*seen) {
        if (*seen == state || (*seen >= varies && (int32_t)*seen >= sp->offset) || !search->is_thorough ||
            !machine_has_frame(machine))
            return false;
        if ((int32_t)*seen > sp->offset)
            sp->offset = (int32_t)*seen;
        sp->kind = VALUE_BELOW;
        machine->slack = UNBOUNDED;
        state = varies | (uint32_t)sp->offset;
    }
    *seen = state;
    search->unbalanced |= value_is(*sp, VALUE_SUM, RSP) ? sp->offset > 0 : sp->base == RBP;
    return true;
}

bool machine_rule_since_entry(const Machine *machine, bool is_return, FrameRule *rule)
{
    (void)is_return;
    int32_t word = (int32_t)machine->word_size;
    unsigned base = machine_has_frame(machine) ? RBP : RSP;
    /* Assembly that aligns its stack keeps the old pointer in any register that it has saved. */
    for (unsigned number = 0; number < GENERAL_REGISTERS && !value_is(machine->value[base], VALUE_SUM, RSP);
         number++)
        if (machine->slot[number].kind && value_is(machine->value[number], VALUE_SUM, RSP))
            base = number;
    Value value = machine->value[base];
    if (!value_is(value, VALUE_SUM, RSP) || value.offset > 0)
        return false;
    *rule = (FrameRule){.cfa = saved_as(0, dwarf_number(machine->word_size, base), word - value.offset),
                        .return_address = saved_at(0, BASE_CFA, -word)};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (machine->slot[number].kind && machine->slot[number].base == RSP)
            rule->saved[rule->saved_count++] = saved_at(dwarf_number(machine->word_size, number), BASE_CFA,
                                                        machine->slot[number].offset - word);
    return true;
}

FrameSpan arch_frame_span(const Code *code, AddressRange function, uint64_t pc, bool is_return)
{
    EntrySearch search = {code, function, pc, is_return, .is_thorough = true, .budget = FUNCTION_BUDGET};
    if (!search_from_entry(&search) || !machine_has_frame(&search.at_pc))
        return ANY_FRAME_SPAN;
    Value sp = search.at_pc.value[RSP], fp = search.at_pc.value[RBP];
    if ((sp.kind != VALUE_SUM && sp.kind != VALUE_BELOW) || sp.base != fp.base || sp.offset > fp.offset)
        return ANY_FRAME_SPAN;
    uint32_t least = (uint32_t)fp.offset - (uint32_t)sp.offset;
    int32_t slack = sp.kind == VALUE_SUM ? 0 : search.at_pc.slack;
    return (FrameSpan){least, slack == UNBOUNDED ? UINT32_MAX : least + (uint32_t)slack};
}

/* Whether the path began at a true entry: it made a frame, saved a register, or aligned the stack for a call.
 * One that begins in mid-function only pushes arguments, and leaves the alignment as it found it. */
static bool looks_entered(const Machine *machine, bool is_return)
{
    if (machine_has_frame(machine))
        return true;
    int32_t size = (int32_t)machine->word_size - machine->value[RSP].offset;
    if (is_return)
        return size % STACK_ALIGNMENT == 0;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (machine->slot[number].kind && machine->slot[number].base == RSP &&
            machine->slot[number].offset < 0)
            return true;
    return false;
}

bool arch_rule_from_likely_entry(const Code *code, uint64_t pc, bool is_return, FrameRule *rule)
{
    /* Decoding from anywhere falls into step with the real instructions within a few of them. */
    VECTOR(uint64_t) entries = {0};
    bool may_start = true;
    for (uint64_t address = pc - code->start > LIKELY_ENTRY_DISTANCE ? pc - LIKELY_ENTRY_DISTANCE
                                                                     : code->start;
         address < pc;) {
        Instruction it = instruction_at(code, address);
        if (may_start && it.operation != OP_NOP)
            VECTOR_PUSH(&entries, address);
        may_start = !falls_through(&it) || is_call(&it) || it.operation == OP_NOP;
        address = it.next;
    }
    bool found = false;
    for (size_t budget = GUESS_BUDGET; entries.count && budget && !found;) {
        AddressRange function = {entries.items[--entries.count], pc + LIKELY_ENTRY_DISTANCE};
        EntrySearch search = {code, function, pc, is_return, .budget = budget};
        found = search_from_entry(&search) && looks_entered(&search.at_pc, is_return);
        if (found) {
            search =
                (EntrySearch){code, function, pc, is_return, .is_thorough = true, .budget = search.budget};
            found = search_from_entry(&search) && !search.unbalanced &&
                    machine_rule_since_entry(&search.at_pc, is_return, rule);
        }
        budget = search.budget;
    }
    VECTOR_FREE(&entries);
    return found;
}

bool arch_rule_in_frame_setup(const Code *code, uint64_t pc, FrameRule *rule)
{
    Instruction it = instruction_at(code, pc);
    Machine machine = machine_start(code->word_size);
    if (it.operation == OP_PUSH && it.target == RBP)
        it = instruction_at(code, it.next);
    else
        machine_run(&machine, &(Instruction){.operation = OP_PUSH, .target = RBP});
    return it.operation == OP_ADD && it.target == RBP && it.base == RSP && !it.amount &&
           machine_rule_since_entry(&machine, false, rule);
}

bool arch_runs_straight_to(const Code *code, uint64_t start, uint64_t pc, bool is_return)
{
    enum { FEW_BYTES = 128 };
    if (pc - start > FEW_BYTES)
        return false;
    uint64_t address = start;
    for (Instruction it; address < pc; address = it.next) {
        it = instruction_at(code, address);
        /* Padding after a call means that it never returns, and that another function follows. */
        bool ends = is_call(&it) && it.next != pc && after_padding(code, it.next) != it.next;
        if (!falls_through(&it) || ends)
            return false;
        if (is_call(&it) && it.next == pc)
            return is_return;
    }
    return address == pc;
}

/* After a call that never returns comes another function, whose return says nothing about this frame. The
 * signs are padding or an aligned address after the call, and registers that are saved after it and then
 * restored. */
void path_run(const Code *code, Path *path, const Instruction *it)
{
    Machine *machine = &path->machine;
    bool was_saved = it->target == NO_REGISTER || machine->slot[it->target].kind;
    machine_run(machine, it);
    if (!was_saved && machine->slot[it->target].kind && path->sp_at_call.kind)
        path->saved_late |= 1U << it->target;
    Value sp = machine->value[RSP];
    if (sp.base != path->sp_at_call.base || sp.offset > path->sp_at_call.offset) {
        path->sp_at_call = (Value){0};
        path->call_may_end = false;
    }
    if (is_call(it) && !path->call_may_end) {
        path->sp_at_call = sp;
        path->call_may_end =
            instruction_at(code, it->next).operation == OP_NOP || it->next % FUNCTION_ALIGNMENT == 0;
    }
}

bool path_rule_at_return(const Path *path, FrameRule *rule)
{
    const Machine *machine = &path->machine;
    Value sp = machine->value[RSP];
    if (sp.kind != VALUE_SUM || (sp.base != RSP && sp.base != RBP) || sp.offset < 0 ||
        (path->saved_late & machine->restored) || path->call_may_end)
        return false;
    int32_t word = (int32_t)machine->word_size;
    *rule = (FrameRule){.cfa = saved_as(0, dwarf_number(machine->word_size, sp.base), sp.offset + word),
                        .return_address = saved_at(0, BASE_CFA, -word)};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        Value value = machine->value[number];
        if (!is_preserved(machine->word_size, number) || value_is_original(value, number))
            continue;
        unsigned dwarf = dwarf_number(machine->word_size, number);
        bool on_stack = value.kind == VALUE_LOADED && (value.base == RSP || value.base == RBP);
        rule->saved[rule->saved_count++] =
            on_stack ? saved_at(dwarf, dwarf_number(machine->word_size, value.base), value.offset)
                     : saved_nowhere(dwarf);
    }
    return true;
}

/* A computed jump that follows an epilogue is a tail call; any other goes through a jump table. */
bool path_leaves_function(const Code *code, const Path *path, const Instruction *it, Operation previous)
{
    (void)path;
    return it->operation == OP_RETURN || it->operation == OP_JUMP_VIA_SLOT ||
           (it->operation == OP_JUMP_COMPUTED && code->word_size == 8 &&
            (previous == OP_POP || previous == OP_LEAVE));
}

bool arch_rule_in_stub(const Code *code, uint64_t pc, FrameRule *rule)
{
    enum { ANY_GOT = 1 };
    if (pc < code->start || pc >= code->end)
        return false;
    Call stub = arch_stub_at(code->bytes + (pc - code->start), code->end - pc, pc, ANY_GOT, code->word_size);
    return stub.kind == CALL_VIA_SLOT &&
           path_rule_at_return(&(Path){.machine = machine_start(code->word_size)}, rule);
}
