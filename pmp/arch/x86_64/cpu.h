/* What the files of this port share. It also serves 32-bit programs, whose `word_size` is 4. */
#pragma once

#include "arch/instruction.h"

/* As instructions number them. In 64-bit code, DWARF numbers RCX to RDI otherwise. */
enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, GENERAL_REGISTERS = 16 };

static inline unsigned dwarf_number(unsigned word_size, unsigned number)
{
    static const uint8_t wide[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return word_size == 8 && number < sizeof wide ? wide[number] : number;
}

static inline bool is_preserved(unsigned word_size, unsigned number)
{
    return arch_preserved_registers(word_size) >> dwarf_number(word_size, number) & 1;
}

/* Where things are in an NT_PRSTATUS register set, counted in words. Registers have their DWARF numbers. */
typedef struct {
    unsigned word_size, word_count;
    unsigned register_count;
    uint8_t word_of_register[16];
    uint8_t pc_word, syscall_word;
    uint8_t argument_registers[6];
    uint8_t sp_register, fp_register;
} RegsetLayout;

const RegsetLayout *regset_layout_for(unsigned word_size);
const RegsetLayout *regset_layout_of_size(size_t size); /* NULL if it is neither */
uint64_t regset_word(const RegsetLayout *layout, const void *regset, unsigned index);

const char *syscall_name_32(long number);
