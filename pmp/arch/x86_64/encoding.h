/* Splits an x86 instruction into its fields. Registers have their hardware numbers. */
#pragma once

#include "arch/x86_64/cpu.h"

typedef enum { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A, MAP_XOP8 = 8, MAP_XOP9, MAP_XOPA } OpcodeMap;

typedef struct {
    unsigned size;
    unsigned map, opcode;
    bool is_vector, has_rex, repeats;
    bool is_word;       /* the operands are as wide as an address */
    unsigned embedded;  /* the register in the opcode's low bits */
    unsigned reg;       /* ModRM's register, or in its low 3 bits an extension of the opcode */
    unsigned rm;        /* ModRM's other operand; NO_REGISTER if that is memory */
    unsigned vvvv;      /* the register that a vector prefix names, or NO_REGISTER */
    unsigned base;      /* of a memory operand that is just base + displacement, else NO_REGISTER */
    bool is_fixed_slot; /* a memory operand with no register but the pc */
    int64_t displacement, immediate;
} Encoding;

/* False if the bytes end early or are no instruction of user programs. */
bool encoding_parse(Cursor bytes, unsigned word_size, Encoding *encoding);
