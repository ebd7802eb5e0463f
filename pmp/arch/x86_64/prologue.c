/* Follows a function from its entry. */
#include "arch/analysis.h"
#include "arch/x86_64/machine.h"
#include "base/hash.h"
#include "base/vector.h"

enum { FUNCTION_BUDGET = 100000, GUESS_BUDGET = 20000, STACK_ALIGNMENT = 16 };

typedef struct {
    uint64_t address;
    Machine machine;
} Path;

typedef struct {
    const Code *code;
    AddressRange function;
    uint64_t pc;
    bool is_return;
    bool is_thorough; /* goes on after reaching pc, in case another path gets there with a lower sp */
    size_t budget;    /* of instructions */

    Map seen; /* address: the stack pointer there, and whether it varies */
    VECTOR(Path) paths;
    VECTOR(uint64_t) unreached; /* code after a jump or return, which only a jump table may lead to */
    Machine at_table_jump, at_pc;
    bool has_table_jump, reached;
    bool unbalanced; /* a path took more off the stack than it had put there */
} Search;

static bool has_grown(const Machine *machine)
{
    Value sp = machine->value[RSP];
    return sp.kind != VALUE_SUM || sp.base != RSP || sp.offset < 0;
}

/* Whether the path brings news to this address. Where paths disagree on sp, it varies. */
static bool visit(Search *search, uint64_t address, Machine *machine)
{
    const uint64_t fixed = 1ULL << 32, aligned = 2ULL << 32, varies = 3ULL << 32;
    Value *sp = &machine->value[RSP];
    uint64_t state = sp->kind == VALUE_SUM ? fixed : machine->slack == UNBOUNDED ? varies : aligned;
    state |= (uint32_t)sp->offset;
    uint64_t *seen = map_insert(&search->seen, address);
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
    return true;
}

static void add_path(Search *search, uint64_t address, const Machine *machine)
{
    if (address >= search->function.start && address < search->function.end)
        VECTOR_PUSH(&search->paths, (Path){address, *machine});
}

static void follow(Search *search, Path path)
{
    Machine *machine = &path.machine;
    for (; search->budget && path.address < search->function.end && visit(search, path.address, machine);
         search->budget--) {
        Instruction instruction = instruction_at(search->code, path.address);
        Operation operation = instruction.operation;
        if (search->is_return ? operation == OP_CALL && instruction.next == search->pc
                              : path.address == search->pc) {
            if (!search->reached || machine_has_frame(machine))
                search->at_pc = *machine;
            search->reached = true;
            if (!search->is_thorough)
                return;
        }
        Value sp = machine->value[RSP];
        search->unbalanced |= sp.kind == VALUE_SUM && sp.base == RSP ? sp.offset > 0 : sp.base == RBP;
        bool is_probe_loop = machine->compared != NO_REGISTER && instruction.destination < path.address;
        if (operation == OP_JUMP || (operation == OP_BRANCH && !is_probe_loop))
            add_path(search, instruction.destination, machine);
        if (operation == OP_JUMP_COMPUTED &&
            (!search->has_table_jump || !has_grown(&search->at_table_jump))) {
            search->at_table_jump = *machine;
            search->has_table_jump = true;
        }
        if (!falls_through(&instruction)) {
            VECTOR_PUSH(&search->unreached, instruction.next);
            return;
        }
        machine_run(machine, &instruction);
        path.address = instruction.next;
    }
}

static uint64_t after_padding(const Code *code, uint64_t address)
{
    for (Instruction next; (next = instruction_at(code, address)).operation == OP_NOP;)
        address = next.next;
    return address;
}

static bool search_function(Search *search)
{
    Machine entry = machine_start(search->code->word_size);
    add_path(search, search->function.start, &entry);
    while (search->budget && (search->is_thorough || !search->reached)) {
        if (search->paths.count) {
            follow(search, search->paths.items[--search->paths.count]);
        } else if (search->unreached.count && search->has_table_jump) {
            uint64_t address =
                after_padding(search->code, search->unreached.items[--search->unreached.count]);
            if (!map_find(&search->seen, address))
                add_path(search, address, &search->at_table_jump);
        } else {
            break;
        }
    }
    map_deinit(&search->seen);
    VECTOR_FREE(&search->paths);
    VECTOR_FREE(&search->unreached);
    return search->reached && search->budget;
}

static bool rule_of(const Machine *machine, FrameRule *rule)
{
    int32_t word = (int32_t)machine->word_size;
    unsigned base = machine_has_frame(machine) ? RBP : RSP;
    Value value = machine->value[base];
    if (value.kind != VALUE_SUM || value.base != RSP || value.offset > 0)
        return false;
    *rule = (FrameRule){.cfa = saved_as(0, machine_dwarf_number(machine, base), word - value.offset),
                        .return_address = saved_at(0, BASE_CFA, -word)};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (machine->slot[number].kind && machine->slot[number].base == RSP)
            rule->saved[rule->saved_count++] = saved_at(machine_dwarf_number(machine, number), BASE_CFA,
                                                        machine->slot[number].offset - word);
    return true;
}

bool arch_rule_from_entry(const Code *code, AddressRange function, uint64_t pc, bool is_return,
                          FrameRule *rule)
{
    Search search = {code, function, pc, is_return, .budget = FUNCTION_BUDGET};
    return search_function(&search) && rule_of(&search.at_pc, rule);
}

FrameSpan arch_frame_span(const Code *code, AddressRange function, uint64_t pc, bool is_return)
{
    Search search = {code, function, pc, is_return, .is_thorough = true, .budget = FUNCTION_BUDGET};
    if (!search_function(&search) || !machine_has_frame(&search.at_pc))
        return ANY_FRAME_SPAN;
    Value sp = search.at_pc.value[RSP], fp = search.at_pc.value[RBP];
    if ((sp.kind != VALUE_SUM && sp.kind != VALUE_BELOW) || sp.base != fp.base || sp.offset > fp.offset)
        return ANY_FRAME_SPAN;
    uint32_t least = (uint32_t)fp.offset - (uint32_t)sp.offset;
    int32_t slack = sp.kind == VALUE_SUM ? 0 : search.at_pc.slack;
    return (FrameSpan){least, slack == UNBOUNDED ? UINT32_MAX : least + (uint32_t)slack};
}

/* A block in mid-function pushes arguments at most, which leaves the alignment as it found it. */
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
        Instruction instruction = instruction_at(code, address);
        if (may_start && instruction.operation != OP_NOP)
            VECTOR_PUSH(&entries, address);
        may_start = !falls_through(&instruction) || instruction.operation == OP_CALL ||
                    instruction.operation == OP_NOP;
        address = instruction.next;
    }
    bool found = false;
    for (size_t budget = GUESS_BUDGET; entries.count && budget && !found;) {
        AddressRange function = {entries.items[--entries.count], pc + LIKELY_ENTRY_DISTANCE};
        Search search = {code, function, pc, is_return, .budget = budget};
        found = search_function(&search) && looks_entered(&search.at_pc, is_return);
        if (found) {
            search = (Search){code, function, pc, is_return, .is_thorough = true, .budget = search.budget};
            found = search_function(&search) && !search.unbalanced && rule_of(&search.at_pc, rule);
        }
        budget = search.budget;
    }
    VECTOR_FREE(&entries);
    return found;
}

bool arch_rule_in_frame_setup(const Code *code, uint64_t pc, FrameRule *rule)
{
    Instruction instruction = instruction_at(code, pc);
    Machine machine = machine_start(code->word_size);
    if (instruction.operation == OP_PUSH && instruction.source == RBP)
        instruction = instruction_at(code, instruction.next);
    else
        machine_run(&machine, &(Instruction){.operation = OP_PUSH, .source = RBP});
    return instruction.operation == OP_COPY && instruction.target == RBP && instruction.source == RSP &&
           !instruction.amount && rule_of(&machine, rule);
}

bool arch_runs_straight_to(const Code *code, uint64_t start, uint64_t pc, bool is_return)
{
    enum { FEW_BYTES = 128 };
    if (pc - start > FEW_BYTES)
        return false;
    uint64_t address = start;
    for (Instruction instruction; address < pc; address = instruction.next) {
        instruction = instruction_at(code, address);
        /* The last call never returns, so what follows it may be another function. */
        bool ends = instruction.operation == OP_CALL && instruction.next != pc &&
                    after_padding(code, instruction.next) != instruction.next;
        if (!falls_through(&instruction) || ends)
            return false;
        if (instruction.operation == OP_CALL && instruction.next == pc)
            return is_return;
    }
    return address == pc;
}

bool arch_jumps_to(const Code *code, AddressRange function, uint64_t destination)
{
    uint64_t address = function.start;
    for (size_t budget = FUNCTION_BUDGET; budget && address < function.end; budget--) {
        Instruction instruction = instruction_at(code, address);
        if (instruction.operation != OP_CALL && instruction.destination == destination)
            return true;
        address = instruction.next;
    }
    return false;
}
