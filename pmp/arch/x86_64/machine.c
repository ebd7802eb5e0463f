#include "arch/x86_64/machine.h"

enum { LARGEST_OFFSET = 1 << 30 };

static const Value unknown = {0};

Machine machine_start(unsigned word_size)
{
    Machine machine = {.word_size = word_size, .compared = NO_REGISTER};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        machine.value[number] = value_sum(number, 0);
    return machine;
}

unsigned machine_dwarf_number(const Machine *machine, unsigned number)
{
    static const uint8_t wide[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return machine->word_size == 8 && number < sizeof wide ? wide[number] : number;
}

bool machine_preserves(const Machine *machine, unsigned number)
{
    return arch_preserved_registers(machine->word_size) >> machine_dwarf_number(machine, number) & 1;
}

bool machine_has_frame(const Machine *machine)
{
    return machine->slot[RBP].kind == VALUE_SUM && values_equal(machine->slot[RBP], machine->value[RBP]);
}

static Value sum_of(const Machine *machine, unsigned number, int64_t amount)
{
    Value value = number == NO_REGISTER ? unknown : machine->value[number];
    int64_t offset = value.offset + amount;
    if (!value.kind || (value.kind == VALUE_LOADED && amount) || offset < -LARGEST_OFFSET ||
        offset > LARGEST_OFFSET)
        return unknown;
    value.offset = (int32_t)offset;
    return value;
}

/* In a function with a frame, a stack pointer that cannot be followed is one that alloca has lowered. */
static void set(Machine *machine, unsigned number, Value value)
{
    Value *sp = &machine->value[RSP];
    if (number == RSP && value.kind != VALUE_SUM && value.kind != VALUE_BELOW && machine_has_frame(machine) &&
        (sp->kind == VALUE_SUM || sp->kind == VALUE_BELOW)) {
        sp->kind = VALUE_BELOW;
        machine->slack = UNBOUNDED;
    } else if (number != NO_REGISTER) {
        machine->value[number] = value;
    }
}

static void store(Machine *machine, Value address, unsigned source)
{
    if (source != NO_REGISTER && address.kind == VALUE_SUM && (address.base == RSP || address.base == RBP) &&
        machine_preserves(machine, source) && !machine->slot[source].kind &&
        values_equal(machine->value[source], value_sum(source, 0)))
        machine->slot[source] = address;
}

static void load(Machine *machine, unsigned target, Value address)
{
    if (target == NO_REGISTER)
        return;
    if (address.kind != VALUE_SUM) {
        set(machine, target, unknown);
    } else if (values_equal(machine->slot[target], address)) {
        machine->value[target] = value_sum(target, 0);
        machine->slot[target] = unknown;
        machine->restored |= 1U << target;
    } else {
        address.kind = VALUE_LOADED;
        set(machine, target, address);
    }
}

static void pop(Machine *machine, unsigned target)
{
    Value address = machine->value[RSP];
    machine->value[RSP] = sum_of(machine, RSP, machine->word_size);
    load(machine, target, address);
}

static void align(Machine *machine, int64_t alignment)
{
    Value *sp = &machine->value[RSP];
    int64_t slack = alignment - 1 + (sp->kind == VALUE_BELOW ? machine->slack : 0);
    machine->slack = slack < UNBOUNDED ? (int32_t)slack : UNBOUNDED;
    sp->kind = sp->kind == VALUE_SUM || sp->kind == VALUE_BELOW ? VALUE_BELOW : VALUE_UNKNOWN;
}

static void forget_scratch_registers(Machine *machine)
{
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (number != RSP && !machine_preserves(machine, number))
            machine->value[number] = unknown;
}

void machine_run(Machine *machine, const Instruction *instruction)
{
    unsigned target = instruction->target, source = instruction->source, compared = machine->compared;
    machine->compared = NO_REGISTER;
    switch (instruction->operation) {
    case OP_PUSH:
        machine->value[RSP] = sum_of(machine, RSP, -(int64_t)machine->word_size);
        store(machine, machine->value[RSP], source);
        break;
    case OP_POP:
        pop(machine, target);
        break;
    case OP_COPY:
        set(machine, target, sum_of(machine, source, instruction->amount));
        break;
    case OP_LOAD:
        load(machine, target, sum_of(machine, source, instruction->amount));
        break;
    case OP_STORE:
        store(machine, sum_of(machine, target, instruction->amount), source);
        break;
    case OP_ALIGN:
        align(machine, instruction->amount);
        break;
    case OP_COMPARE:
        machine->compared = (uint8_t)(target == RSP ? source : source == RSP ? target : NO_REGISTER);
        break;
    case OP_BRANCH: /* a loop that probes each page of a large frame ends when sp reaches its mark */
        if (compared != NO_REGISTER && instruction->destination < instruction->next)
            set(machine, RSP, machine->value[compared].base == RSP ? machine->value[compared] : unknown);
        break;
    case OP_LEAVE:
        machine->value[RSP] = machine->value[RBP];
        pop(machine, RBP);
        break;
    case OP_CALL:
        forget_scratch_registers(machine);
        break;
    default:
        set(machine, target, unknown);
    }
}
