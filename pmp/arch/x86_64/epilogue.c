/* Follows a function to a return. The hazard is a call that never returns: the code after it belongs to
 * another function, whose return says nothing about this frame. */
#include "arch/analysis.h"
#include "arch/calls.h"
#include "arch/x86_64/machine.h"
#include "base/hash.h"
#include "base/vector.h"

enum { BUDGET = 4096, FUNCTION_ALIGNMENT = 16 };

typedef struct {
    uint64_t address;
    Machine machine;
    Value sp_at_call;    /* at the last call, until the frame shrinks; else unknown */
    uint32_t saved_late; /* a bit for each register that was saved while `sp_at_call` held */
    bool call_may_end;   /* a function could start after that call */
} Path;

typedef VECTOR(Path) PathList;

static void note_call(const Code *code, Path *path)
{
    Instruction next = instruction_at(code, path->address);
    if (!path->call_may_end)
        path->sp_at_call = path->machine.value[RSP];
    path->call_may_end |= next.operation == OP_NOP || path->address % FUNCTION_ALIGNMENT == 0;
}

static void run(Path *path, const Instruction *instruction)
{
    Machine *machine = &path->machine;
    unsigned source = instruction->source;
    bool was_saved = source == NO_REGISTER || machine->slot[source].kind;
    machine_run(machine, instruction);
    if (!was_saved && machine->slot[source].kind && path->sp_at_call.kind)
        path->saved_late |= 1U << source;
    Value sp = machine->value[RSP];
    if (sp.base != path->sp_at_call.base || sp.offset > path->sp_at_call.offset) {
        path->sp_at_call = (Value){0};
        path->call_may_end = false;
    }
    path->address = instruction->next;
}

static bool rule_at_return(const Path *path, FrameRule *rule)
{
    const Machine *machine = &path->machine;
    Value sp = machine->value[RSP];
    if (sp.kind != VALUE_SUM || (sp.base != RSP && sp.base != RBP) || sp.offset < 0 ||
        (path->saved_late & machine->restored) || path->call_may_end)
        return false;
    int32_t word = (int32_t)machine->word_size;
    *rule = (FrameRule){.cfa = saved_as(0, machine_dwarf_number(machine, sp.base), sp.offset + word),
                        .return_address = saved_at(0, BASE_CFA, -word)};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        Value value = machine->value[number];
        if (!machine_preserves(machine, number) || values_equal(value, value_sum(number, 0)))
            continue;
        unsigned dwarf = machine_dwarf_number(machine, number);
        bool on_stack = value.kind == VALUE_LOADED && (value.base == RSP || value.base == RBP);
        rule->saved[rule->saved_count++] =
            on_stack ? saved_at(dwarf, machine_dwarf_number(machine, value.base), value.offset)
                     : saved_nowhere(dwarf);
    }
    return true;
}

/* A computed jump that follows an epilogue is a tail call; any other goes through a jump table. */
static bool leaves_function(const Path *path, Operation operation, Operation previous)
{
    return operation == OP_RETURN || operation == OP_JUMP_VIA_SLOT ||
           (operation == OP_JUMP_COMPUTED && path->machine.word_size == 8 &&
            (previous == OP_POP || previous == OP_LEAVE));
}

static bool follow(const Code *code, Path path, PathList *paths, Map *seen, FrameRule *rule)
{
    for (Operation previous = OP_OTHER; seen->count < BUDGET && !(*map_insert(seen, path.address))++;) {
        Instruction instruction = instruction_at(code, path.address);
        Operation operation = instruction.operation;
        if (leaves_function(&path, operation, previous))
            return rule_at_return(&path, rule);
        if (operation == OP_BRANCH || operation == OP_JUMP) {
            Path taken = path;
            taken.address = instruction.destination;
            VECTOR_PUSH(paths, taken);
        }
        if (!falls_through(&instruction))
            break;
        run(&path, &instruction);
        if (operation == OP_CALL)
            note_call(code, &path);
        previous = operation;
    }
    return false;
}

bool arch_rule_from_exit(const Code *code, uint64_t pc, bool is_return, FrameRule *rule)
{
    Path first = {.address = pc, .machine = machine_start(code->word_size)};
    if (is_return)
        note_call(code, &first);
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

bool arch_rule_in_stub(const Code *code, uint64_t pc, FrameRule *rule)
{
    enum { ANY_GOT = 1 };
    if (pc < code->start || pc >= code->end)
        return false;
    Call stub = arch_stub_at(code->bytes + (pc - code->start), code->end - pc, pc, ANY_GOT, code->word_size);
    return stub.kind == CALL_VIA_SLOT &&
           rule_at_return(&(Path){.machine = machine_start(code->word_size)}, rule);
}
