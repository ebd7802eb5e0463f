/* Follows a function from its entry. */
#include "arch/aarch64/machine.h"
#include "arch/analysis.h"
#include "base/hash.h"
#include "base/vector.h"

enum { FUNCTION_BUDGET = 100000, GUESS_BUDGET = 20000 };

typedef struct {
    uint64_t address;
    Machine machine;
} Path;

typedef struct {
    const Code *code;
    AddressRange function;
    uint64_t pc;
    bool is_return;
    bool is_thorough; /* goes on after reaching pc, to learn whether sp varies */
    size_t budget;    /* of instructions */

    Map seen; /* address: the stack pointer's offset there, and whether there is a frame */
    VECTOR(Path) paths;
    /* Followed last: after a call that never returns comes code that has another frame, or none. */
    VECTOR(Path) after_calls;
    VECTOR(uint64_t) unreached; /* code after a jump or return, which only a jump table may lead to */
    Machine at_table_jump, at_pc;
    bool has_table_jump, reached;
    bool sp_varies, sp_differs; /* by an unknown amount; between two paths */
} Search;

static bool is_first_visit(Search *search, const Path *path)
{
    const uint64_t bare = 1ULL << 32, framed = 2ULL << 32;
    Value sp = path->machine.value[SP];
    uint64_t state = (machine_has_frame(&path->machine) ? framed : bare) | (uint32_t)sp.offset;
    uint64_t *seen = map_insert(&search->seen, path->address);
    search->sp_varies |= sp.kind != VALUE_SUM;
    search->sp_differs |= *seen >= framed && state >= framed && *seen != state;
    if (*seen)
        return false;
    *seen = state;
    return true;
}

static bool is_inside(const Search *search, uint64_t address)
{
    return address >= search->function.start && address < search->function.end;
}

static void follow(Search *search, Path path)
{
    Machine *machine = &path.machine;
    while (search->budget && is_inside(search, path.address) && is_first_visit(search, &path)) {
        search->budget--;
        Instruction it = instruction_at(search->code, path.address);
        uint64_t next = path.address + INSTRUCTION_SIZE;
        if (search->is_return ? is_call(&it) && next == search->pc : path.address == search->pc) {
            search->at_pc = *machine;
            search->reached = true;
        }
        if (it.operation == OP_JUMP || it.operation == OP_BRANCH)
            VECTOR_PUSH(&search->paths, (Path){it.destination, *machine});
        if (it.operation == OP_JUMP_COMPUTED &&
            (!search->has_table_jump || !search->at_table_jump.value[SP].offset)) {
            search->at_table_jump = *machine;
            search->has_table_jump = true;
        }
        if (!falls_through(&it)) {
            VECTOR_PUSH(&search->unreached, next);
            return;
        }
        machine_run(machine, &it);
        path.address = next;
        if (is_call(&it)) {
            VECTOR_PUSH(&search->after_calls, path);
            return;
        }
    }
}

static bool search_function(Search *search)
{
    follow(search, (Path){search->function.start, machine_start()});
    while (search->budget && (search->is_thorough || !search->reached)) {
        if (search->paths.count) {
            follow(search, search->paths.items[--search->paths.count]);
        } else if (search->after_calls.count) {
            follow(search, search->after_calls.items[--search->after_calls.count]);
        } else if (search->unreached.count && search->has_table_jump) {
            uint64_t address = search->unreached.items[--search->unreached.count];
            if (!map_find(&search->seen, address))
                follow(search, (Path){address, search->at_table_jump});
        } else {
            break;
        }
    }
    map_deinit(&search->seen);
    VECTOR_FREE(&search->paths);
    VECTOR_FREE(&search->after_calls);
    VECTOR_FREE(&search->unreached);
    return search->reached && search->budget;
}

/* Only Go keeps its frame pointer below the stack pointer. Before 1.21 it leaves the saved ones pointing into
 * the old stack when it moves one, so they are not to be followed. */
static bool has_sound_frame(const Machine *machine)
{
    Value sp = machine->value[SP];
    return machine_has_frame(machine) && !(sp.kind == VALUE_SUM && machine->value[FP].offset < sp.offset);
}

/* A copy in another register serves no walk, but stops it: this frame has no frame pointer to guess by. */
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

static bool rule_of(const Machine *machine, bool is_return, FrameRule *rule)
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

bool arch_rule_from_entry(const Code *code, AddressRange function, uint64_t pc, bool is_return,
                          FrameRule *rule)
{
    Search search = {code, function, pc, is_return, .budget = FUNCTION_BUDGET};
    return search_function(&search) && rule_of(&search.at_pc, is_return, rule);
}

FrameSpan arch_frame_span(const Code *code, AddressRange function, uint64_t pc, bool is_return)
{
    Search search = {code, function, pc, is_return, .is_thorough = true, .budget = FUNCTION_BUDGET};
    if (!search_function(&search) || !machine_has_frame(&search.at_pc) || search.sp_differs)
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
        Search search = {code, {entry, pc + LIKELY_ENTRY_DISTANCE}, pc, is_return, .budget = budget};
        if (search_function(&search) && machine_saved_at(&search.at_pc, LR).kind)
            return rule_of(&search.at_pc, is_return, rule);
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
        /* The call never returns, so what follows it may be another function. */
        if (is_call(&it) || !falls_through(&it))
            return is_call(&it) && is_return && address + INSTRUCTION_SIZE == pc;
    }
    return true;
}

bool arch_jumps_to(const Code *code, AddressRange function, uint64_t destination)
{
    uint64_t address = function.start;
    for (size_t budget = FUNCTION_BUDGET; budget && address < function.end; budget--) {
        Instruction it = instruction_at(code, address);
        if ((it.operation == OP_JUMP || it.operation == OP_BRANCH) && it.destination == destination)
            return true;
        address += INSTRUCTION_SIZE;
    }
    return false;
}
