/* Decodes as much of an instruction as bears on calls and on the stack frame. */
#pragma once

#include "arch/aarch64/numbers.h"
#include "arch/frames.h"

typedef enum {
    OP_OTHER,
    OP_NOP,  /* or a hint, such as a landing pad or the signing of a pointer */
    OP_TRAP, /* or no code at all */
    OP_SYSTEM_CALL,
    OP_CALL,
    OP_CALL_COMPUTED, /* to `base` */
    OP_JUMP,
    OP_JUMP_COMPUTED, /* to `base` */
    OP_BRANCH,
    OP_RETURN,
    OP_ADD,               /* target = base + amount */
    OP_ADD_REGISTER,      /* target = base + second */
    OP_SUBTRACT_REGISTER, /* target = base - second */
    OP_WIDEN,             /* target = the lower half of base, with or without its sign */
    OP_CONSTANT,          /* target = amount */
    OP_INSERT,            /* target |= amount, into bits that are mostly clear */
    OP_ADDRESS,           /* target = destination */
    OP_LOAD,              /* target = *(base + amount), and `second` from the next word */
    OP_STORE,             /* the reverse */
} Operation;

typedef struct {
    Operation operation;
    uint8_t target, second, base; /* NO_REGISTER also stands for the zero register */
    int64_t amount;
    int64_t advance; /* what an access to memory adds to `base` */
    uint64_t destination;
} Instruction;

Instruction instruction_at(const Code *code, uint64_t address);

static inline bool is_call(const Instruction *instruction)
{
    return instruction->operation == OP_CALL || instruction->operation == OP_CALL_COMPUTED;
}

static inline bool falls_through(const Instruction *instruction)
{
    Operation operation = instruction->operation;
    return operation != OP_TRAP && operation != OP_JUMP && operation != OP_JUMP_COMPUTED &&
           operation != OP_RETURN;
}

/* Whether it puts this constant in this register. */
static inline bool sets_to(Instruction instruction, unsigned target, int64_t constant)
{
    return instruction.operation == OP_CONSTANT && instruction.target == target &&
           instruction.amount == constant;
}
