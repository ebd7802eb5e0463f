/* Splits an x86 instruction into its fields. Registers have their hardware numbers. */
#pragma once

#include "arch/instruction.h"
#include "base/cursor.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, GENERAL_REGISTERS = 16 };

typedef enum { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A } OpcodeMap;

typedef struct {
    unsigned size;
    unsigned map, opcode;
    bool is_vector, has_rex, repeats;
    bool is_word;       /* the operands are as wide as an address */
    unsigned embedded;  /* the register in the opcode's low bits */
    unsigned reg;       /* ModRM's register, or in its low 3 bits an extension of the opcode */
    unsigned rm;        /* ModRM's other operand; NO_REGISTER if that is memory */
    unsigned base;      /* of a memory operand that is just base + displacement, else NO_REGISTER */
    bool is_fixed_slot; /* a memory operand with no register but the pc */
    int64_t displacement, immediate;
} Encoding;

/* False if the bytes end early or are no instruction of user programs. */
bool encoding_parse(Cursor bytes, unsigned word_size, Encoding *encoding);

static inline unsigned dwarf_number(unsigned word_size, unsigned number)
{
    static const uint8_t wide[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return word_size == 8 && number < sizeof wide ? wide[number] : number;
}

static inline bool is_preserved(unsigned word_size, unsigned number)
{
    return arch_preserved_registers(word_size) >> dwarf_number(word_size, number) & 1;
}
