/* What an instruction does to the stack, to the general registers and to the flow of control. Each CPU's
 * decoder uses the operations that it needs, and the CPU's own numbers for the registers. */
#pragma once

#include "arch/frames.h"

/* In an operand that is absent, is no general register, or is ARM64's zero register. */
enum { NO_REGISTER = REGISTER_COUNT + 1 };

typedef enum {
    OP_OTHER, /* overwrites `target` and `second` */
    OP_NOP,   /* or an ARM64 hint, such as a landing pad or the signing of a pointer */

    OP_ADD,               /* target = base + amount */
    OP_ADD_REGISTER,      /* target = base + second */
    OP_SUBTRACT_REGISTER, /* target = base - second */
    OP_ALIGN,             /* target &= -amount */
    OP_WIDEN,             /* target = the lower half of base, with or without its sign */
    OP_CONSTANT,          /* target = amount */
    OP_INSERT,            /* target |= amount, into bits that are mostly clear */
    OP_ADDRESS,           /* target = destination */
    OP_COMPARE,           /* target with base */

    OP_LOAD,  /* target = *(base + amount), and `second` from the next word */
    OP_STORE, /* the reverse */
    OP_PUSH,  /* of `target` */
    OP_POP,   /* into `target` */
    OP_LEAVE, /* sp = fp, then pops fp */

    OP_SYSTEM_CALL,
    OP_CALL,          /* to `destination`, as are OP_BRANCH and OP_JUMP */
    OP_CALL_COMPUTED, /* on ARM64 to `base`, as is OP_JUMP_COMPUTED */
    OP_BRANCH,        /* conditional */

    /* From here on, control never reaches the next instruction. */
    OP_JUMP,
    OP_JUMP_VIA_SLOT,
    OP_JUMP_COMPUTED,
    OP_RETURN,
    OP_TRAP,
} Operation;

typedef struct {
    Operation operation;
    uint8_t target, second, base;
    int64_t amount;
    int64_t advance; /* what an access to memory adds to `base` */
    uint64_t destination, next;
} Instruction;

/* What is outside the code, or cannot be decoded, is an OP_TRAP as long as the CPU's shortest instruction. */
Instruction instruction_at(const Code *code, uint64_t address);

static inline bool is_call(const Instruction *it)
{
    return it->operation == OP_CALL || it->operation == OP_CALL_COMPUTED;
}

static inline bool is_direct_jump(const Instruction *it)
{
    return it->operation == OP_JUMP || it->operation == OP_BRANCH;
}

static inline bool falls_through(const Instruction *it)
{
    return it->operation < OP_JUMP;
}
