#include "arch/link_register.h"

#include <string.h>

#include "arch/aarch64/first_argument.h"

/* By masks, as decoding every instruction of a large program takes seconds. */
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
