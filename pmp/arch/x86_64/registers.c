#include "arch/registers.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <string.h>

#include "arch/x86_64/cpu.h"
#include "base/alloc.h"

static const RegsetLayout wide = {
    .word_size = 8,
    .word_count = 27,
    .register_count = 16,
    /* rax rdx rcx rbx rsi rdi rbp rsp r8 to r15 */
    .word_of_register = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0},
    .pc_word = 16,
    .syscall_word = 15,
    .argument_registers = {5, 4, 1, 10, 8, 9},
    .sp_register = 7,
    .fp_register = 6,
};

static const RegsetLayout narrow = {
    .word_size = 4,
    .word_count = 17,
    .register_count = 8,
    /* eax ecx edx ebx esp ebp esi edi */
    .word_of_register = {6, 1, 2, 0, 15, 5, 3, 4},
    .pc_word = 12,
    .syscall_word = 11,
    .argument_registers = {3, 1, 2, 6, 7, 5},
    .sp_register = 4,
    .fp_register = 5,
};

const RegsetLayout *regset_layout_for(unsigned word_size)
{
    return word_size == narrow.word_size ? &narrow : &wide;
}

const RegsetLayout *regset_layout_of_size(size_t size)
{
    if (size == (size_t)wide.word_size * wide.word_count)
        return &wide;
    return size == (size_t)narrow.word_size * narrow.word_count ? &narrow : NULL;
}

uint64_t regset_word(const RegsetLayout *layout, const void *regset, unsigned index)
{
    uint64_t word = 0;
    memcpy(&word, (const uint8_t *)regset + (size_t)index * layout->word_size, layout->word_size);
    return word;
}

bool arch_can_sample(unsigned word_size)
{
    return word_size == wide.word_size || word_size == narrow.word_size;
}

unsigned arch_sp_register(unsigned word_size)
{
    return regset_layout_for(word_size)->sp_register;
}

unsigned arch_fp_register(unsigned word_size)
{
    return regset_layout_for(word_size)->fp_register;
}

size_t arch_red_zone(void)
{
    return 128;
}

size_t arch_breakpoint_length(void)
{
    return sizeof(long);
}

bool arch_pauses_spoil_breakpoints(void)
{
    return false;
}

bool arch_registers_from_regset(const void *regset, size_t size, Registers *registers)
{
    const RegsetLayout *layout = regset_layout_of_size(size);
    if (!layout)
        return false;
    *registers = (Registers){.pc = regset_word(layout, regset, layout->pc_word),
                             .word_size = (uint8_t)layout->word_size};
    for (unsigned number = 0; number < layout->register_count; number++)
        registers_set(registers, number, regset_word(layout, regset, layout->word_of_register[number]));
    return true;
}

uint64_t arch_thread_pointer(const void *regset, size_t size)
{
    enum { FS_BASE_WORD = 21 };
    return regset_layout_of_size(size) == &wide ? regset_word(&wide, regset, FS_BASE_WORD) : 0;
}

bool arch_runs_machine(unsigned machine)
{
    return machine == EM_X86_64 || machine == EM_386;
}

/* By DWARF number. */
static const uint8_t perf_wide[] = {PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,
                                    PERF_REG_X86_SI,  PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,
                                    PERF_REG_X86_R8,  PERF_REG_X86_R9,  PERF_REG_X86_R10, PERF_REG_X86_R11,
                                    PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15};
static const uint8_t perf_narrow[] = {PERF_REG_X86_AX, PERF_REG_X86_CX, PERF_REG_X86_DX, PERF_REG_X86_BX,
                                      PERF_REG_X86_SP, PERF_REG_X86_BP, PERF_REG_X86_SI, PERF_REG_X86_DI};

uint64_t arch_perf_register_mask(void)
{
    uint64_t mask = UINT64_C(1) << PERF_REG_X86_IP;
    for (size_t i = 0; i < COUNT_OF(perf_wide); i++)
        mask |= UINT64_C(1) << perf_wide[i];
    return mask;
}

void arch_registers_from_perf(Cursor *words, unsigned word_size, Registers *registers)
{
    bool is_narrow = word_size == sizeof(uint32_t);
    uint64_t values[PERF_REG_X86_64_MAX] = {0};
    for (uint64_t left = arch_perf_register_mask(); left; left &= left - 1)
        values[__builtin_ctzll(left)] = cursor_unsigned(words, 8) & (is_narrow ? UINT32_MAX : UINT64_MAX);
    *registers = (Registers){.pc = values[PERF_REG_X86_IP], .word_size = (uint8_t)word_size};
    for (unsigned number = 0; number < (is_narrow ? COUNT_OF(perf_narrow) : COUNT_OF(perf_wide)); number++)
        registers_set(registers, number, values[is_narrow ? perf_narrow[number] : perf_wide[number]]);
}

/* The kernel keeps -ENOSYS in place of the result until a call has one. */
bool arch_may_be_in_syscall(const Registers *registers)
{
    return (int32_t)registers->value[RAX] == -ENOSYS;
}
