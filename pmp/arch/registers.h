/* A thread's registers, in the same form on every CPU. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cursor.h"

enum { REGISTER_COUNT = 32 };

typedef struct {
    uint64_t pc;
    uint64_t value[REGISTER_COUNT]; /* by DWARF register number */
    uint32_t known;                 /* bit N: value[N] is known */
    uint8_t word_size;              /* 8, or 4 in a 32-bit program */
} Registers;

/* False for the 32-bit programs of a CPU on which they have another instruction set. */
bool arch_can_sample(unsigned word_size);

/* DWARF numbers of the stack and frame pointers. */
unsigned arch_sp_register(unsigned word_size);
unsigned arch_fp_register(unsigned word_size);

/* Bytes below the stack pointer that may still hold saved registers. */
size_t arch_red_zone(void);

/* The length to give a hardware breakpoint on an instruction. */
size_t arch_breakpoint_length(void);

/* Whether pausing a thread can switch off its breakpoints for good. */
bool arch_pauses_spoil_breakpoints(void);

/* From the NT_PRSTATUS register set of a stopped thread. Its size tells the word size. */
bool arch_registers_from_regset(const void *regset, size_t size, Registers *registers);

/* The thread pointer, if that set has it; or else 0, and NT_ARM_TLS may. */
uint64_t arch_thread_pointer(const void *regset, size_t size);

/* Whether programs of this ELF machine run on this CPU. */
bool arch_runs_machine(unsigned machine);

/* The value of perf's `sample_regs_user` that asks for all that unwinding needs. */
uint64_t arch_perf_register_mask(void);

/* From a perf sample, which has one word for each bit of that mask. `word_size` is the sampled program's. */
void arch_registers_from_perf(Cursor *words, unsigned word_size, Registers *registers);

/* For a sample taken in the kernel: false if the thread is known to be there only for an interrupt or a
 * fault. */
bool arch_may_be_in_syscall(const Registers *registers);

static inline void registers_set(Registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= (uint32_t)1 << number;
}

static inline uint64_t registers_sp(const Registers *registers)
{
    return registers->value[arch_sp_register(registers->word_size)];
}
