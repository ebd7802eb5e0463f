/* What an x86 instruction does to the stack, to the general registers and to the flow of control. */
#pragma once

#include "arch/frames.h"
#include "arch/x86_64/encoding.h"

typedef enum {
    OP_OTHER, /* overwrites `target`, if there is one */
    OP_NOP,
    OP_PUSH,    /* of `source`, if it is a register */
    OP_POP,     /* into `target`, likewise */
    OP_COPY,    /* target = source + amount */
    OP_LOAD,    /* target = *(source + amount) */
    OP_STORE,   /* *(target + amount) = source */
    OP_ALIGN,   /* target &= -amount */
    OP_COMPARE, /* target with source */
    OP_LEAVE,
    OP_CALL,   /* to `destination`; 0 if it is indirect */
    OP_BRANCH, /* conditional */
    OP_JUMP,
    OP_JUMP_VIA_SLOT,
    OP_JUMP_COMPUTED,
    OP_RETURN,
    OP_TRAP,
} Operation;

typedef struct {
    Operation operation;
    unsigned target, source; /* NO_REGISTER where there is none */
    int64_t amount;
    uint64_t destination, next;
} Instruction;

/* What cannot be decoded is an OP_TRAP of one byte. */
Instruction instruction_at(const Code *code, uint64_t address);

/* Whether control can go on to the next instruction. */
static inline bool falls_through(const Instruction *instruction)
{
    return instruction->operation < OP_JUMP;
}
