/* Slot N is that of register FIRST_PRESERVED + N, up to the link register. */
#include "arch/machine.h"

#include "arch/aarch64/cpu.h"

static const Value unknown;

static void set(Machine *machine, unsigned number, Value value)
{
    Value *held = &machine->value[number];
    if (number == SP && value.kind != VALUE_SUM && value.kind != VALUE_BELOW)
        held->kind = VALUE_BELOW;
    else if (number != NO_REGISTER)
        *held = value;
}

static bool is_on_stack(Value address)
{
    return value_is(address, VALUE_SUM, SP) || value_is(address, VALUE_SUM, FP);
}

static void store(Machine *machine, unsigned number, Value address)
{
    if (number >= FIRST_PRESERVED && number <= LR && is_on_stack(address) &&
        !machine->slot[number - FIRST_PRESERVED].kind) {
        machine->slot[number - FIRST_PRESERVED] = address;
        machine->slot_contents[number - FIRST_PRESERVED] = machine->value[number];
    }
}

static void load(Machine *machine, unsigned number, Value address)
{
    Value value = is_on_stack(address) ? (Value){address.offset, VALUE_LOADED, address.base} : unknown;
    for (unsigned i = 0; FIRST_PRESERVED + i <= LR; i++) {
        if (!is_same_address(machine->slot[i], address))
            continue;
        value = machine->slot_contents[i];
        if (FIRST_PRESERVED + i == number)
            machine->slot[i] = unknown;
    }
    set(machine, number, value);
}

static Value result_of(const Machine *machine, const Instruction *it)
{
    Value base = machine->value[it->base], second = machine->value[it->second];
    Value target = machine->value[it->target];
    switch (it->operation) {
    case OP_ADD:
        return value_plus(base, it->amount);
    case OP_ADD_REGISTER:
        return second.kind == VALUE_CONSTANT ? value_plus(base, second.offset) : unknown;
    case OP_SUBTRACT_REGISTER:
        return second.kind == VALUE_CONSTANT ? value_plus(base, -(int64_t)second.offset) : unknown;
    case OP_WIDEN:
        return base.kind == VALUE_CONSTANT && base.offset >= 0 ? base : unknown;
    case OP_CONSTANT:
        return value_plus((Value){.kind = VALUE_CONSTANT}, it->amount);
    case OP_INSERT:
        return target.kind == VALUE_CONSTANT && target.offset >> 16 == 0 && it->amount >> 16
                   ? value_plus(target, it->amount)
                   : unknown;
    default:
        return unknown;
    }
}

void machine_run(Machine *machine, const Instruction *it)
{
    Value base = machine->value[it->base];
    if (it->operation == OP_LOAD || it->operation == OP_STORE) {
        void (*access)(Machine *, unsigned, Value) = it->operation == OP_LOAD ? load : store;
        access(machine, it->target, value_plus(base, it->amount));
        access(machine, it->second, value_plus(base, it->amount + WORD));
    } else if (is_call(it)) {
        for (unsigned number = X0; number < FIRST_PRESERVED; number++)
            set(machine, number, unknown);
        set(machine, LR, unknown);
    } else {
        set(machine, it->operation == OP_SYSTEM_CALL ? X0 : it->target, result_of(machine, it));
        if (it->operation == OP_OTHER)
            set(machine, it->second, unknown);
    }
    if (it->advance)
        set(machine, it->base, value_plus(base, it->advance));
}

Value machine_saved_at(const Machine *machine, unsigned number)
{
    unsigned i = number - FIRST_PRESERVED;
    bool is_saved = value_is_original(machine->slot_contents[i], number) && machine->slot[i].base == SP;
    return is_saved ? machine->slot[i] : unknown;
}

bool machine_has_frame(const Machine *machine)
{
    return is_same_address(machine_saved_at(machine, FP), machine->value[FP]);
}
