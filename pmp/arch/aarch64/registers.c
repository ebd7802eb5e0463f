#include "arch/registers.h"

#include <elf.h>
#include <string.h>

#include "arch/aarch64/cpu.h"

bool arch_can_sample(unsigned word_size)
{
    return word_size == WORD;
}

unsigned arch_sp_register(unsigned word_size)
{
    (void)word_size;
    return SP;
}

unsigned arch_fp_register(unsigned word_size)
{
    (void)word_size;
    return FP;
}

/* The ABI has none, but Go saves its frame pointer just below the stack pointer. */
size_t arch_red_zone(void)
{
    return 16;
}

size_t arch_breakpoint_length(void)
{
    return INSTRUCTION_SIZE;
}

/* After a hit, the kernel keeps breakpoints off for a single step, which detaching cancels. */
bool arch_pauses_spoil_breakpoints(void)
{
    return true;
}

bool arch_registers_from_regset(const void *regset, size_t size, Registers *registers)
{
    if (size != (size_t)REGSET_WORDS * WORD) { /* a 32-bit program, of which nothing is known */
        *registers = (Registers){.word_size = sizeof(uint32_t)};
        return true;
    }
    *registers = (Registers){.known = UINT32_MAX, .word_size = WORD};
    memcpy(registers->value, regset, sizeof registers->value);
    memcpy(&registers->pc, (const uint8_t *)regset + sizeof registers->value, WORD);
    return true;
}

uint64_t arch_thread_pointer(const void *regset, size_t size)
{
    (void)regset;
    (void)size;
    return 0;
}

bool arch_runs_machine(unsigned machine)
{
    return machine == EM_AARCH64;
}

uint64_t arch_perf_register_mask(void)
{
    return (UINT64_C(2) << PC) - 1;
}

void arch_registers_from_perf(Cursor *words, unsigned word_size, Registers *registers)
{
    *registers = (Registers){.word_size = (uint8_t)word_size};
    for (unsigned number = 0; number < PC; number++)
        registers_set(registers, number, cursor_unsigned(words, WORD));
    registers->pc = cursor_unsigned(words, WORD);
}

/* The registers do not tell a call from an interrupt. */
bool arch_may_be_in_syscall(const Registers *registers)
{
    (void)registers;
    return true;
}
