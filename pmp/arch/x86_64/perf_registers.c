#include "arch/perf_registers.h"

#include <asm/perf_regs.h>
#include <errno.h>

#include "base/alloc.h"

/* By DWARF number. */
static const uint8_t wide[] = {PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,
                               PERF_REG_X86_SI,  PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,
                               PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
                               PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15};
static const uint8_t narrow[] = {PERF_REG_X86_AX, PERF_REG_X86_CX, PERF_REG_X86_DX, PERF_REG_X86_BX,
                                 PERF_REG_X86_SP, PERF_REG_X86_BP, PERF_REG_X86_SI, PERF_REG_X86_DI};

uint64_t arch_perf_register_mask(void)
{
    uint64_t mask = UINT64_C(1) << PERF_REG_X86_IP;
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        mask |= UINT64_C(1) << wide[i];
    return mask;
}

void arch_registers_from_perf(Cursor *words, unsigned word_size, Registers *registers)
{
    bool is_narrow = word_size == sizeof(uint32_t);
    uint64_t values[PERF_REG_X86_64_MAX] = {0};
    for (uint64_t left = arch_perf_register_mask(); left; left &= left - 1)
        values[__builtin_ctzll(left)] = cursor_unsigned(words, 8) & (is_narrow ? UINT32_MAX : UINT64_MAX);
    *registers = (Registers){.pc = values[PERF_REG_X86_IP], .word_size = (uint8_t)word_size};
    for (unsigned number = 0; number < (is_narrow ? COUNT_OF(narrow) : COUNT_OF(wide)); number++)
        registers_set(registers, number, values[is_narrow ? narrow[number] : wide[number]]);
}

/* The kernel keeps -ENOSYS in place of the result until a call has one. */
bool arch_may_be_in_syscall(const Registers *registers)
{
    enum { RESULT_REGISTER = 0 };
    return (int32_t)registers->value[RESULT_REGISTER] == -ENOSYS;
}
