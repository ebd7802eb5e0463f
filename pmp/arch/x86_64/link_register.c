/* There is none, so there is nothing to find or to rule out. */
#include "arch/link_register.h"

uint64_t arch_next_reference(const Code *code, uint64_t address, CallKind kind, uint64_t destination)
{
    (void)address, (void)kind, (void)destination;
    return code->end;
}

bool arch_call_contradicts(const Code *caller, uint64_t return_address, const Code *leaf, uint64_t entry,
                           uint64_t pc, const Registers *registers)
{
    (void)caller, (void)return_address, (void)leaf, (void)entry, (void)pc, (void)registers;
    return false;
}
