#include "arch/machine.h"

#include "arch/x86_64/cpu.h"

static const Value unknown = {0};

bool machine_has_frame(const Machine *machine)
{
    return is_same_address(machine->slot[RBP], machine->value[RBP]);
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
        is_preserved(machine->word_size, source) && !machine->slot[source].kind &&
        value_is_original(machine->value[source], source))
        machine->slot[source] = address;
}

static void load(Machine *machine, unsigned target, Value address)
{
    if (target == NO_REGISTER)
        return;
    if (address.kind != VALUE_SUM) {
        set(machine, target, unknown);
    } else if (is_same_address(machine->slot[target], address)) {
        machine->value[target] = value_original(target);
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
    machine->value[RSP] = value_plus(machine->value[RSP], machine->word_size);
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
        if (number != RSP && !is_preserved(machine->word_size, number))
            machine->value[number] = unknown;
}

void machine_run(Machine *machine, const Instruction *it)
{
    unsigned target = it->target, base = it->base, compared = machine->compared;
    machine->compared = NO_REGISTER;
    switch (it->operation) {
    case OP_PUSH:
        machine->value[RSP] = value_plus(machine->value[RSP], -(int64_t)machine->word_size);
        store(machine, machine->value[RSP], target);
        break;
    case OP_POP:
        pop(machine, target);
        break;
    case OP_ADD:
        set(machine, target, value_plus(machine->value[base], it->amount));
        break;
    case OP_LOAD:
        load(machine, target, value_plus(machine->value[base], it->amount));
        break;
    case OP_STORE:
        store(machine, value_plus(machine->value[base], it->amount), target);
        break;
    case OP_ALIGN:
        align(machine, it->amount);
        break;
    case OP_COMPARE:
        machine->compared = (uint8_t)(target == RSP ? base : base == RSP ? target : NO_REGISTER);
        break;
    case OP_BRANCH: /* a loop that probes each page of a large frame ends when sp reaches its mark */
        if (compared != NO_REGISTER && it->destination < it->next)
            set(machine, RSP, machine->value[compared].base == RSP ? machine->value[compared] : unknown);
        break;
    case OP_LEAVE:
        machine->value[RSP] = machine->value[RBP];
        pop(machine, RBP);
        break;
    case OP_CALL:
    case OP_CALL_COMPUTED:
        forget_scratch_registers(machine);
        break;
    default:
        set(machine, target, unknown);
        set(machine, it->second, unknown);
    }
}
