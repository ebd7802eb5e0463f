#include "arch/aarch64/first_argument.h"

uint64_t start_of_run(const Code *code, uint64_t address)
{
    uint64_t start = address - code->start > WRAPPER_REACH ? address - WRAPPER_REACH : code->start;
    for (uint64_t at = start; at < code->end && at < address + WRAPPER_REACH; at += INSTRUCTION_SIZE) {
        Instruction it = instruction_at(code, at);
        bool ends_run = !falls_through(&it) || is_call(&it) || it.operation == OP_SYSTEM_CALL;
        if (at < address && ends_run && at >= start)
            start = at + INSTRUCTION_SIZE;
        if (is_direct_jump(&it) && it.destination <= address && it.destination > start)
            start = it.destination;
    }
    return start;
}

unsigned first_argument_copy(const Code *code, uint64_t address)
{
    uint64_t origin[NO_REGISTER + 1], fresh = 0; /* registers of one origin are equal */
    for (unsigned number = 0; number <= NO_REGISTER; number++)
        origin[number] = fresh++;
    for (uint64_t at = start_of_run(code, address); at < address; at += INSTRUCTION_SIZE) {
        Instruction it = instruction_at(code, at);
        /* A 32-bit move counts as a copy: the argument is then an int, and the kernel ignores the upper half.
         */
        bool copies = (it.operation == OP_ADD && !it.amount) || it.operation == OP_WIDEN;
        if (copies && it.base != NO_REGISTER)
            origin[it.target] = origin[it.base];
        else if (it.operation != OP_STORE)
            origin[it.target] = fresh++;
        if (it.operation == OP_LOAD || it.operation == OP_OTHER)
            origin[it.second] = fresh++;
        if (it.advance)
            origin[it.base] = fresh++;
    }
    for (unsigned number = X0 + 1; number <= SP; number++)
        if (origin[number] == origin[X0])
            return number;
    return NO_REGISTER;
}
