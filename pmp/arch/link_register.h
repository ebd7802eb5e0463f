/* Finding who called a sleeping leaf function, on a CPU where the return address is then only in a register.
 */
#pragma once

#include "arch/calls.h"
#include "arch/frames.h"

/* Skips, quickly, from `address` to the next instruction that may be a call, jump or stub of this kind:
 * direct to `destination`, or through any slot. The end of the code if there is none. */
uint64_t arch_next_reference(const Code *code, uint64_t address, CallKind kind, uint64_t destination);

/* Whether the constants that a call passes rule out that it led to these registers, in the leaf function that
 * starts at `entry`. */
bool arch_call_contradicts(const Code *caller, uint64_t return_address, const Code *leaf, uint64_t entry,
                           uint64_t pc, const Registers *registers);
