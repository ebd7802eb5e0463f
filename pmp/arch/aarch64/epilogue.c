/* Follows a function to a return. A path that runs on from a call that never returns, into another function,
 * gives no rule: it returns through a link register that the call has overwritten. */
#include "arch/aarch64/machine.h"
#include "arch/analysis.h"
#include "arch/calls.h"
#include "base/hash.h"
#include "base/vector.h"

enum { BUDGET = 4096 };

typedef struct {
    uint64_t address;
    Machine machine;
} Path;

typedef VECTOR(Path) PathList;

static SavedRegister source_of(unsigned number, Value value)
{
    if (value.kind == VALUE_LOADED)
        return saved_at(number, value.base, value.offset);
    return value.kind == VALUE_SUM ? saved_as(number, value.base, value.offset) : saved_nowhere(number);
}

static bool rule_at_return(const Machine *machine, FrameRule *rule)
{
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

static bool follow(const Code *code, Path path, PathList *paths, Map *seen, FrameRule *rule)
{
    for (; seen->count < BUDGET && !(*map_insert(seen, path.address))++; path.address += INSTRUCTION_SIZE) {
        Instruction it = instruction_at(code, path.address);
        /* A computed jump that follows an epilogue is a tail call; any other goes through a jump table. */
        if (it.operation == OP_RETURN || (it.operation == OP_JUMP && is_stub(code, it.destination)) ||
            (it.operation == OP_JUMP_COMPUTED && path.machine.value[LR].kind == VALUE_LOADED &&
             path.machine.value[SP].offset > 0))
            return rule_at_return(&path.machine, rule);
        if (it.operation == OP_BRANCH || it.operation == OP_JUMP)
            VECTOR_PUSH(paths, (Path){it.destination, path.machine});
        if (!falls_through(&it))
            break;
        machine_run(&path.machine, &it);
    }
    return false;
}

bool arch_rule_from_exit(const Code *code, uint64_t pc, bool is_return, FrameRule *rule)
{
    Path first = {pc, machine_start()};
    if (is_return)
        machine_run(&first.machine, &(Instruction){.operation = OP_CALL});
    PathList paths = {0};
    Map seen = {0};
    VECTOR_PUSH(&paths, first);
    bool found = false;
    for (size_t i = 0; i < paths.count && !found; i++)
        found = follow(code, paths.items[i], &paths, &seen, rule);
    VECTOR_FREE(&paths);
    map_deinit(&seen);
    return found;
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
