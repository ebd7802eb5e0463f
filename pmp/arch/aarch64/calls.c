#include "arch/calls.h"

#include <string.h>

#include "arch/aarch64/first_argument.h"

/* The address that an adrp and the load after it read; 0 if they are anything else. */
static uint64_t loaded_address(Instruction page, Instruction load)
{
    bool fits = page.operation == OP_ADDRESS && load.operation == OP_LOAD && load.base == page.target &&
                load.second == NO_REGISTER;
    return fits ? page.destination + (uint64_t)load.amount : 0;
}

Call arch_call_before(const uint8_t *bytes, size_t size, uint64_t return_address, unsigned word_size)
{
    Code code = {bytes, return_address - size, return_address, word_size};
    uint64_t at = return_address - INSTRUCTION_SIZE;
    Instruction call = instruction_at(&code, at);
    if (call.operation != OP_CALL_COMPUTED)
        return call.operation == OP_CALL ? (Call){CALL_DIRECT, call.destination} : (Call){CALL_NONE, 0};

    /* -fno-plt loads the slot just before the call, among the moves of the arguments. */
    Instruction load = {0};
    for (unsigned wanted = call.base;;) {
        at -= INSTRUCTION_SIZE;
        Instruction earlier = instruction_at(&code, at);
        if (!falls_through(&earlier) || is_call(&earlier))
            return (Call){CALL_INDIRECT, 0};
        if (earlier.operation == OP_STORE || (earlier.target != wanted && earlier.second != wanted))
            continue;
        if (load.operation != OP_LOAD && earlier.operation == OP_LOAD) {
            load = earlier;
            wanted = load.base;
            continue;
        }
        uint64_t slot = loaded_address(earlier, load);
        return (Call){slot ? CALL_VIA_SLOT : CALL_INDIRECT, slot};
    }
}

/* A PLT entry is [bti c;] adrp x16; ldr x17; add x16; [autia1716;] br x17.
 * A veneer, for a call that cannot reach, is adrp x16; add x16; br x16. */
Call arch_stub_at(const uint8_t *bytes, size_t size, uint64_t address, uint64_t got, unsigned word_size)
{
    (void)got;
    Code code = {bytes, address, address + (size < STUB_LOOKAHEAD ? size : STUB_LOOKAHEAD), word_size};
    if (instruction_at(&code, address).operation == OP_NOP)
        address += INSTRUCTION_SIZE;
    Instruction first = instruction_at(&code, address);
    if (first.operation == OP_JUMP)
        return (Call){CALL_DIRECT, first.destination};
    if (first.operation != OP_ADDRESS || first.target != X16)
        return (Call){CALL_NONE, 0};

    address += INSTRUCTION_SIZE;
    Instruction second = instruction_at(&code, address), jump;
    do
        jump = instruction_at(&code, address += INSTRUCTION_SIZE);
    while (jump.operation == OP_NOP ||
           (jump.operation == OP_ADD && jump.target == X16 && second.target == X17));
    if (jump.operation != OP_JUMP_COMPUTED || jump.base != second.target)
        return (Call){CALL_NONE, 0};
    if (second.operation == OP_ADD && second.base == X16)
        return (Call){CALL_DIRECT, first.destination + (uint64_t)second.amount};
    uint64_t slot = loaded_address(first, second);
    return (Call){slot ? CALL_VIA_SLOT : CALL_NONE, slot};
}

size_t arch_list_data_references(const Code *code, uint64_t start, uint64_t end, uint64_t *addresses,
                                 size_t room)
{
    size_t count = 0;
    Instruction page = {0};
    for (uint64_t at = start; at < end && at < code->end && count < room; at += INSTRUCTION_SIZE) {
        Instruction next = instruction_at(code, at);
        if (next.operation == OP_ADDRESS) {
            page = next;
        } else if (page.operation == OP_ADDRESS && next.base == page.target &&
                   (next.operation == OP_ADD || next.operation == OP_LOAD)) {
            uint64_t address = page.destination + (uint64_t)next.amount;
            addresses[count++] = address;
            if (next.operation == OP_LOAD && next.second != NO_REGISTER && count < room)
                addresses[count++] = address + WORD;
            if (next.operation == OP_ADD && next.target == page.target)
                page.destination = address;
            else if (next.target == page.target)
                page.operation = OP_OTHER;
        }
    }
    return count;
}

uint64_t arch_variable_of_getter(const uint8_t *bytes, size_t size, uint64_t address)
{
    Code code = {bytes, address, address + size, WORD};
    Instruction page = {0};
    for (; address < code.end; address += INSTRUCTION_SIZE) {
        Instruction next = instruction_at(&code, address);
        if (next.operation == OP_ADDRESS) {
            page = next;
        } else if (next.operation == OP_ADD && next.base == page.target) { /* at -O0 */
            page.destination += (uint64_t)next.amount;
            page.target = next.target;
        } else if (next.operation == OP_LOAD) {
            return next.target == X0 ? loaded_address(page, next) : 0;
        }
    }
    return 0;
}

const char *const *arch_variant_suffixes(void)
{
    static const char *const suffixes[] = {"_generic", "_simd",  "_asimd",    "_sve",    "_mops",
                                           "_a64fx",   "_zva64", "_thunderx", "_falkor", "_kunpeng",
                                           "_emag",    "_oryon", "_nosimd",   NULL};
    return suffixes;
}

/* Tests bits instead of decoding, as decoding every instruction of a large program takes seconds. */
static bool may_refer(uint32_t bits, uint64_t address, CallKind kind, uint64_t destination)
{
    bool may_start_stub =
        (bits & 0x9f00001f) == 0x90000010 || (bits & 0xfffff01f) == 0xd503201f; /* adrp x16, hint */
    if (kind == CALL_VIA_SLOT)
        return may_start_stub || (bits & 0xfefff000) == 0xd63f0000; /* blr */
    uint32_t distance = (uint32_t)((destination - address) / INSTRUCTION_SIZE) & 0x03ffffff;
    return may_start_stub || (bits & 0x7fffffff) == (0x14000000 | distance); /* b, bl */
}

uint64_t arch_next_reference(const Code *code, uint64_t address, CallKind kind, uint64_t destination)
{
    for (uint32_t bits; code->end - address >= sizeof bits; address += sizeof bits) {
        memcpy(&bits, code->bytes + (address - code->start), sizeof bits);
        if (may_refer(bits, address, kind, destination))
            return address;
    }
    return code->end;
}

static void run_between(Machine *machine, const Code *code, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at += INSTRUCTION_SIZE) {
        Instruction it = instruction_at(code, at);
        machine_run(machine, &it);
    }
}

bool arch_call_contradicts(const Code *caller, uint64_t return_address, const Code *leaf, uint64_t entry,
                           uint64_t pc, const Registers *registers)
{
    uint64_t call = return_address - INSTRUCTION_SIZE, system_call = pc - INSTRUCTION_SIZE;
    if (instruction_at(leaf, system_call).operation != OP_SYSTEM_CALL ||
        start_of_run(leaf, system_call) > entry)
        return false;
    Machine machine = machine_start(WORD);
    run_between(&machine, caller, start_of_run(caller, call), call);
    run_between(&machine, leaf, entry, system_call);
    for (unsigned number = X0; number <= X8; number++)
        if (registers->known >> number & 1 && machine.value[number].kind == VALUE_CONSTANT &&
            (uint32_t)machine.value[number].offset != (uint32_t)registers->value[number])
            return true;
    return false;
}
