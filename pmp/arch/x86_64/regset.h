/* Where things are in an NT_PRSTATUS register set, counted in words, and their DWARF numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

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
