/* A thread's registers as a perf sample carries them. */
#pragma once

#include "arch/registers.h"
#include "base/cursor.h"

/* The value of `sample_regs_user` that asks for all that unwinding needs. */
uint64_t arch_perf_register_mask(void);

/* Takes one word for each bit of that mask. `word_size` is the sampled program's. */
void arch_registers_from_perf(Cursor *words, unsigned word_size, Registers *registers);

/* For a sample taken in the kernel: false if the thread is known to be there only for an interrupt or a
 * fault. */
bool arch_may_be_in_syscall(const Registers *registers);
