#include "arch/aarch64/machine.h"

#include "base/alloc.h"

enum { LARGEST_OFFSET = 1 << 30 };

static const Value unknown;

Machine machine_start(void)
{
    Machine machine = {0};
    for (unsigned number = 0; number <= SP; number++)
        machine.value[number] = (Value){VALUE_SUM, (uint8_t)number, 0};
    return machine;
}

static Value plus(Value value, int64_t amount)
{
    int64_t offset = value.offset + amount;
    if ((value.kind == VALUE_LOADED && amount) || offset < -LARGEST_OFFSET || offset > LARGEST_OFFSET)
        return unknown;
    return (Value){value.kind, value.base, (int32_t)offset};
}

static bool is_same_address(Value a, Value b)
{
    return a.kind == VALUE_SUM && value_is(b, VALUE_SUM, a.base) && a.offset == b.offset;
}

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
        !machine->slot[number - FIRST_PRESERVED].address.kind)
        machine->slot[number - FIRST_PRESERVED] = (Slot){address, machine->value[number]};
}

static void load(Machine *machine, unsigned number, Value address)
{
    Value value = is_on_stack(address) ? (Value){VALUE_LOADED, address.base, address.offset} : unknown;
    for (unsigned i = 0; i < COUNT_OF(machine->slot); i++) {
        if (!is_same_address(machine->slot[i].address, address))
            continue;
        value = machine->slot[i].contents;
        if (FIRST_PRESERVED + i == number)
            machine->slot[i].address = unknown;
    }
    set(machine, number, value);
}

static Value result_of(const Machine *machine, const Instruction *it)
{
    Value base = machine->value[it->base], second = machine->value[it->second];
    Value target = machine->value[it->target];
    switch (it->operation) {
    case OP_ADD:
        return plus(base, it->amount);
    case OP_ADD_REGISTER:
        return second.kind == VALUE_CONSTANT ? plus(base, second.offset) : unknown;
    case OP_SUBTRACT_REGISTER:
        return second.kind == VALUE_CONSTANT ? plus(base, -(int64_t)second.offset) : unknown;
    case OP_WIDEN:
        return base.kind == VALUE_CONSTANT && base.offset >= 0 ? base : unknown;
    case OP_CONSTANT:
        return plus((Value){.kind = VALUE_CONSTANT}, it->amount);
    case OP_INSERT:
        return target.kind == VALUE_CONSTANT && target.offset >> 16 == 0 && it->amount >> 16
                   ? plus(target, it->amount)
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
        access(machine, it->target, plus(base, it->amount));
        access(machine, it->second, plus(base, it->amount + WORD));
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
        set(machine, it->base, plus(base, it->advance));
}

Value machine_saved_at(const Machine *machine, unsigned number)
{
    const Slot *slot = &machine->slot[number - FIRST_PRESERVED];
    return value_is_original(slot->contents, number) && slot->address.base == SP ? slot->address : unknown;
}

bool machine_has_frame(const Machine *machine)
{
    return is_same_address(machine_saved_at(machine, FP), machine->value[FP]);
}
