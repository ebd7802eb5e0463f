/* What the files of this port share. DWARF, the kernel's register set and the instructions all number the
 * general registers alike. */
#pragma once

#include "arch/machine.h"

enum {
    X0 = 0,
    X8 = 8, /* the number of a system call */
    X16 = 16,
    X17 = 17, /* these two belong to linker stubs */
    FIRST_PRESERVED = 19,
    FP = 29,
    LR = 30,
    SP = 31,
    PC = 32, /* in register sets only */
};

enum { WORD = 8, INSTRUCTION_SIZE = 4, REGSET_WORDS = 34 };

/* Where the first value of a preserved register, or of the link register, is saved; unknown if nowhere. */
Value machine_saved_at(const Machine *machine, unsigned number);
